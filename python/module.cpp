#include <nanobind/stl/string.h>

#include <breakeven/breakeven.hpp>

#include "arrays.hpp"
#include "bindings.hpp"
#include "gil.hpp"

namespace breakeven::python {
namespace {

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const OverflowError& error) {
    PyErr_SetString(PyExc_OverflowError, error.what());
  } catch (const ValueError& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const TypeError& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const FileError& error) {
    // Messages quote files, which may be in any encoding. OSError picks its subclass by the code.
    const nb::object text = nb::steal(PyUnicode_DecodeFSDefault(error.what()));
    const nb::object arguments = error.code == 0 ? text : nb::make_tuple(error.code, text);
    PyErr_SetObject(error.code == 0 ? PyExc_ValueError : PyExc_OSError, arguments.ptr());
  } catch (const MemoryError& error) {
    PyErr_SetString(PyExc_MemoryError, error.what());
  }
}

}  // namespace

NB_MODULE(_core, module) {  // NOLINT: nanobind's macro
                            // Objects that a script still holds at exit are no leak of ours.
  nb::set_leak_warnings(false);
  import_numpy();
  wait_for_calls_at_exit();
  nb::register_exception_translator(translate);
  const nb::exception<DeviceError> device_error(module, "DeviceError", PyExc_RuntimeError);
  device_error.attr("__module__") = "breakeven";
  device_error.attr("__doc__") = "The device is absent, unusable or has failed.";
  module.attr("__version__") = version();
  bind_devices(module);
  bind_operations(module);
  bind_files(module);
  bind_totals(module);
  bind_questions(module);
}

}  // namespace breakeven::python
