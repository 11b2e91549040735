#include "tune/worker.hpp"

// NOLINTNEXTLINE(bugprone-exception-escape): breakeven reports the crash
int main() { return breakeven::tune::serve(); }
