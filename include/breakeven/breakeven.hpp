// The whole public interface.
#pragma once

#include <breakeven/array.hpp>
#include <breakeven/call.hpp>
#include <breakeven/devices.hpp>
#include <breakeven/dtype.hpp>
#include <breakeven/errors.hpp>
#include <breakeven/files.hpp>
#include <breakeven/operations.hpp>
#include <breakeven/options.hpp>
#include <breakeven/questions.hpp>
#include <breakeven/report.hpp>
#include <breakeven/scalar.hpp>
