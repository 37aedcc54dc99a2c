// From text to the numbers that a Piper voice reads.

#ifndef INGOT_EXAMPLES_SPEAK_PHONEMES_H
#define INGOT_EXAMPLES_SPEAK_PHONEMES_H

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

/// One list for each sentence. `settings` is the voice's JSON file. It runs `espeak-ng`.
std::vector<std::vector<int64_t>> readAloud(const std::string &text,
                                            const nlohmann::json &settings);

#endif
