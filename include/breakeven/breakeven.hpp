// The whole public interface.
#pragma once

#include <breakeven/array.hpp>
#include <breakeven/devices.hpp>
#include <breakeven/dtype.hpp>
#include <breakeven/errors.hpp>
#include <breakeven/files.hpp>
#include <breakeven/operations.hpp>
#include <breakeven/options.hpp>
#include <breakeven/scalar.hpp>
