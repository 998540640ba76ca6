// MLIR's strings are bytes, and its bindings abort the process on one that is
// not UTF-8. The linker sends nanobind's conversions here.

#include <Python.h>

extern "C" PyObject *__wrap_PyUnicode_FromStringAndSize(const char *bytes,
                                                        Py_ssize_t size) {
  return PyUnicode_DecodeUTF8(bytes, size, "replace");
}
