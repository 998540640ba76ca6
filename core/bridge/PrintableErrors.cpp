// Keeps the control codes in a kernel's text from acting on the terminal.
//
// MLIR prints the file names of locations as they are, straight to stderr, and
// has no hook for that. So the linker sends every write() in the library here.

#include <string_view>

#include <unistd.h>

/// Says whether `text` starts with a change of colour, which is all that LLVM
/// itself sends.
static bool startsWithColor(std::string_view text) {
  if (text.substr(0, 2) != "\x1b[")
    return false;
  size_t end = text.find_first_not_of("0123456789;", 2);
  return end != text.npos && text[end] == 'm';
}

extern "C" {
ssize_t __real_write(int, const void *, size_t);

/// A signal handler may call this, so it does not allocate.
ssize_t __wrap_write(int file, const void *data, size_t size) {
  std::string_view text(static_cast<const char *>(data), size);
  for (size_t i = 0; file == STDERR_FILENO && i < size; ++i) {
    unsigned char code = text[i];
    bool isPlain =
        (code >= ' ' && code != 0x7f) || code == '\n' || code == '\t';
    if (isPlain || (isatty(file) && startsWithColor(text.substr(i))))
      continue;
    if (i > 0) // The caller writes the rest, as after any partial write.
      return __real_write(file, data, i);
    const char *digits = "0123456789abcdef";
    const char escaped[] = {'\\', 'x', digits[code >> 4], digits[code & 15]};
    return __real_write(file, escaped, sizeof escaped) < 0 ? -1 : 1;
  }
  return __real_write(file, data, size);
}
}
