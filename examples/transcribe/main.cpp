// Prints what is said in WAV files. docs/generation.md has the commands.

#include "LogMel.h"
#include "Resample.h"
#include "Whisper.h"

#include <CLI/CLI.hpp>
#include <chrono>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

namespace {

struct Options {
  std::vector<std::string> files;
  std::string folder = DEFAULT_FOLDER, language, trace;
  int threads = 0;
};

void addFlags(CLI::App &app, Options &options) {
  app.add_option("files", options.files, "WAV files, at any rate and with any channels")
      ->required();
  app.add_option("--language", options.language, "A code such as en. By default the model tells");
  app.add_option("--model", options.folder, "Where tokenizer.json and generation_config.json are")
      ->capture_default_str();
  app.add_option("--threads", options.threads, "By default, all that are available")
      ->check(CLI::Range(0, 1024));
  app.add_option("--trace", options.trace,
                 "Write each window's features, tokens and times to this file, as a line of JSON");
}

double measureSeconds(auto work) {
  auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

class Transcriber {
public:
  explicit Transcriber(const Options &options)
      : vocabulary(readJson(options.folder + "/tokenizer.json")),
        whisper({readJson(options.folder + "/generation_config.json"), options.language},
                options.threads) {
    if (options.trace.empty())
      return;
    trace.open(options.trace);
    if (!trace)
      throw std::runtime_error("cannot write " + options.trace);
  }

  /// The model hears 30 seconds at a time.
  std::string transcribe(std::span<const float> samples) {
    std::string text;
    while (!samples.empty()) {
      size_t length = std::min(samples.size(), whisper.frames() * hopLength);
      for (Token token : transcribeWindow(samples.first(length)))
        text += vocabulary.text(token);
      samples = samples.subspan(length);
    }
    return text.erase(0, text.find_first_not_of(' '));
  }

private:
  Tokens transcribeWindow(std::span<const float> samples) {
    std::vector<float> features = computeLogMel(samples, whisper.bands(), whisper.frames());
    Tokens tokens;
    double encoderSeconds = measureSeconds([&] { whisper.encode(features); });
    double decoderSeconds = measureSeconds([&] { tokens = whisper.decode(); });
    if (trace.is_open())
      trace << nlohmann::json{{"features", features},
                              {"tokens", tokens},
                              {"encoder_seconds", encoderSeconds},
                              {"decoder_seconds", decoderSeconds}}
            << "\n";
    return tokens;
  }

  Vocabulary vocabulary;
  Whisper whisper;
  std::ofstream trace;
};

} // namespace

int main(int argc, char **argv) {
  Options options;
  CLI::App app("Prints a line for each file, with what is said in it.");
  addFlags(app, options);
  CLI11_PARSE(app, argc, argv);
  try {
    Transcriber transcriber(options);
    for (const std::string &file : options.files)
      std::cout << transcriber.transcribe(resample(readWav(file), sampleRate)) << std::endl;
    return 0;
  } catch (const std::exception &error) {
    std::cerr << "transcribe: " << error.what() << "\n";
    return 1;
  }
}
