// Reads WAV files of integer or floating-point samples.

#ifndef INGOT_EXAMPLES_TRANSCRIBE_WAV_H
#define INGOT_EXAMPLES_TRANSCRIBE_WAV_H

#include <string>
#include <vector>

struct Sound {
  /// In hertz.
  int rate = 0;
  /// The mean of the channels, where full scale is 1.
  std::vector<float> samples;
};

/// Throws with the file's name and what is wrong with it.
Sound readWav(const std::string &path);

#endif
