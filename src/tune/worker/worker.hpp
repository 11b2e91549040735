#pragma once

namespace breakeven::tuning {

/// The main function of breakeven-worker. It answers the requests of a WorkerClient on descriptor
/// 3, a line of JSON each, until that closes.
int serve();

}  // namespace breakeven::tuning
