// Says a text into a WAV file. docs/control-flow.md has the commands.

#include "Phonemes.h"
#include "Vocabulary.h"
#include "ingot.hpp"
#include "voice.h"

#include <CLI/CLI.hpp>
#include <cmath>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

namespace {

struct Options {
  std::string text, output = "speech.wav", settings = DEFAULT_SETTINGS;
  float speed = 1;
  uint64_t seed = 0;
};

std::vector<float> speak(const Options &options, const nlohmann::json &settings) {
  const nlohmann::json &usual = settings.at("inference");
  std::array<float, 3> scales{usual.at("noise_scale"),
                              usual.at("length_scale").get<float>() / options.speed,
                              usual.at("noise_w")};
  ingot::Context context{ingot::Model(voice_program())};
  std::vector<float> sound, room;
  for (const std::vector<int64_t> &sentence : readAloud(options.text, settings)) {
    std::array<int64_t, 1> length{std::ssize(sentence)};
    std::array<ingot::Input, 3> inputs{{{sentence, {1, length[0]}}, {length}, {scales}}};
    // Before the run, only the most samples that it may give are known.
    room.resize(ingot::Shape(context.outputShapes(inputs)[0]).count());
    context.run(inputs, std::array<ingot::Output, 1>{room}, {.seed = options.seed});
    std::copy_n(room.begin(), context.latestShape(0).count(), std::back_inserter(sound));
  }
  return sound;
}

/// One channel of 16 bits.
void writeWav(const std::string &path, std::span<const float> sound, int64_t rate) {
  std::ofstream file(path, std::ios::binary);
  auto put = [&](int bytes, std::initializer_list<int64_t> numbers) {
    for (int64_t number : numbers)
      for (int i = 0; i < bytes; ++i)
        file.put(static_cast<char>(number >> 8 * i));
  };
  constexpr int integers = 1, channels = 1, width = 2, formatBytes = 16, headerBytes = 36;
  file << "RIFF";
  put(4, {headerBytes + width * std::ssize(sound)});
  file << "WAVEfmt ";
  put(4, {formatBytes});
  put(2, {integers, channels});
  put(4, {rate, rate * width});
  put(2, {width, int64_t{8} * width});
  file << "data";
  put(4, {width * std::ssize(sound)});
  for (float sample : sound)
    put(width, {std::lround(std::clamp(sample, -1.0F, 1.0F) * INT16_MAX)});
  if (!file.flush())
    throw std::runtime_error("cannot write " + path);
}

} // namespace

int main(int argc, char **argv) {
  Options options;
  CLI::App app("Says a text into a WAV file.");
  app.add_option("text", options.text, "What to say")->required();
  app.add_option("-o,--output", options.output, "The file to write")->capture_default_str();
  app.add_option("--settings", options.settings, "The voice's JSON file")->capture_default_str();
  app.add_option("--speed", options.speed, "1 is the voice's own")->check(CLI::Range(0.1, 10.0));
  app.add_option("--seed", options.seed, "Another seed says it a little differently");
  CLI11_PARSE(app, argc, argv);
  try {
    nlohmann::json settings = readJson(options.settings);
    writeWav(options.output, speak(options, settings), settings.at("audio").at("sample_rate"));
    return 0;
  } catch (const std::exception &error) {
    std::cerr << "speak: " << error.what() << "\n";
    return 1;
  }
}
