// The spectrogram that Whisper was trained on.

#ifndef INGOT_EXAMPLES_TRANSCRIBE_LOGMEL_H
#define INGOT_EXAMPLES_TRANSCRIBE_LOGMEL_H

#include <span>
#include <vector>

constexpr int sampleRate = 16000;
/// The samples from one frame to the next.
constexpr size_t hopLength = 160;

/// A [bands, frames] matrix of loudness. Silence fills what the samples leave of the frames.
std::vector<float> computeLogMel(std::span<const float> samples, size_t bands, size_t frames);

#endif
