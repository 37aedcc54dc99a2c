// Changes the rate of a sound.

#ifndef INGOT_EXAMPLES_TRANSCRIBE_RESAMPLE_H
#define INGOT_EXAMPLES_TRANSCRIBE_RESAMPLE_H

#include "Wav.h"

/// Leaves out the frequencies that the lower of the two rates cannot carry.
std::vector<float> resample(const Sound &sound, int rate);

#endif
