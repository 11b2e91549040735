#pragma once

#include <nanobind/nanobind.h>

namespace breakeven::python {

void bind_devices(nanobind::module_& module);
void bind_totals(nanobind::module_& module);
void bind_files(nanobind::module_& module);
void bind_questions(nanobind::module_& module);
void bind_operations(nanobind::module_& module);

}  // namespace breakeven::python
