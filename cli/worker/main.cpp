#include "tune/worker/worker.hpp"

// NOLINTNEXTLINE(bugprone-exception-escape): breakeven reports the crash
int main() { return breakeven::tuning::serve(); }
