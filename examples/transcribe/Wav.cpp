#include "Wav.h"

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <optional>
#include <stdexcept>

namespace {

enum Encoding : uint16_t { Integer = 1, Float = 3, Extensible = 0xfffe };

struct Format {
  uint64_t encoding, channels, rate, bits;
};

} // namespace

static uint64_t readLittleEndian(std::string_view bytes) {
  uint64_t number = 0;
  for (size_t i = 0; i < bytes.size(); ++i)
    number |= uint64_t{static_cast<unsigned char>(bytes[i])} << 8 * i;
  return number;
}

static Format readFormat(std::string_view chunk) {
  auto field = [&](size_t offset, size_t bytes) {
    if (offset + bytes > chunk.size())
      throw std::runtime_error("its format is cut short");
    return readLittleEndian(chunk.substr(offset, bytes));
  };
  Format format{field(0, 2), field(2, 2), field(4, 4), field(14, 2)};
  if (format.encoding == Extensible)
    format.encoding = field(24, 2);

  uint64_t bits = format.bits;
  bool isInteger = format.encoding == Integer && bits >= 8 && bits <= 32 && bits % 8 == 0;
  if (!isInteger && !(format.encoding == Float && (bits == 32 || bits == 64)))
    throw std::runtime_error("it has encoding " + std::to_string(format.encoding) + " with " +
                             std::to_string(bits) + " bits; convert it to 16-bit PCM");
  if (format.channels == 0)
    throw std::runtime_error("it has no channels");
  if (format.rate < 1000 || format.rate > 768000)
    throw std::runtime_error("its rate is " + std::to_string(format.rate) +
                             " Hz, but must be in 1000..768000");
  return format;
}

static double decodeSample(uint64_t code, const Format &format) {
  if (format.encoding == Float)
    return format.bits == 64 ? std::bit_cast<double>(code)
                             : std::bit_cast<float>(static_cast<uint32_t>(code));
  if (format.bits == 8) // Only these are unsigned.
    return (static_cast<double>(code) - 128) / 128;
  return std::ldexp(static_cast<int32_t>(code << (32 - format.bits)), -31);
}

static Sound readSamples(std::string_view chunk, const Format &format) {
  size_t width = format.bits / 8;
  Sound sound{static_cast<int>(format.rate),
              std::vector<float>(chunk.size() / width / format.channels)};
  for (float &sample : sound.samples) {
    double sum = 0;
    for (size_t channel = 0; channel < format.channels; ++channel, chunk.remove_prefix(width))
      sum += decodeSample(readLittleEndian(chunk.substr(0, width)), format);
    sample = sum / format.channels;
    if (!std::isfinite(sample))
      throw std::runtime_error("it has a sample that is not finite");
  }
  return sound;
}

static Sound parseWav(std::string_view file) {
  if (file.size() < 12 || !file.starts_with("RIFF") || file.substr(8, 4) != "WAVE")
    throw std::runtime_error("it is not a WAV file");
  std::optional<Format> format;
  for (size_t at = 12; at + 8 <= file.size();) {
    size_t size = readLittleEndian(file.substr(at + 4, 4));
    // A program that writes to a pipe cannot know the size, and claims too much.
    std::string_view name = file.substr(at, 4), chunk = file.substr(at + 8, size);
    if (name == "fmt ")
      format = readFormat(chunk);
    else if (name == "data" && format)
      return readSamples(chunk, *format);
    at += 8 + size + size % 2;
  }
  throw std::runtime_error(format ? "it has no samples" : "it has no format");
}

Sound readWav(const std::string &path) {
  try {
    std::ifstream file(path, std::ios::binary);
    if (!file)
      throw std::runtime_error(std::strerror(errno));
    return parseWav(std::string(std::istreambuf_iterator<char>(file), {}));
  } catch (const std::runtime_error &error) {
    throw std::runtime_error("cannot read " + path + ": " + error.what());
  }
}
