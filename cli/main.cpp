#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <breakeven/breakeven.hpp>

#include "commands.hpp"

namespace breakeven::cli {
namespace {

void add_json(CLI::App& command, std::string& path) {
  command.add_option("--json", path, "Write the report as JSON (- is standard output)")
      ->type_name("FILE");
}

void add_operation_options(CLI::App& command, OperationArguments& arguments) {
  const auto add_word = [&](const char* name, std::string& value, const char* words,
                            const char* help) {
    return command.add_option(name, value, help)->type_name(words);
  };
  add_word("-o,--output", arguments.output, "FILE", "Where the result goes (- is standard output)");
  add_word("--device", arguments.device, "auto|cpu|gpu|gpu:N", "Where to compute");
  add_word("--dtype", arguments.dtype, "T", "The result's type, such as int32 or float32");
  add_word("--overflow", arguments.overflow, "error|wrap",
           "What an integer that does not fit does");
  add_word("--method", arguments.method, "auto|native", "native avoids the int8 engine");
  add_word("--size-line", arguments.size_line, "yes|no", "Whether the files start with 'rows cols'")
      ->check(CLI::IsMember({"auto", "yes", "no"}).description(""));
  command.add_flag("--explain", arguments.explain,
                   "Say which device and scheme were chosen, and why");
  command.add_flag("--compare", arguments.compare, "Run on both devices, verify, and time them");
  command.add_option("--budget", arguments.budget, "How long --compare may go on repeating")
      ->type_name("SECONDS")
      ->check(CLI::PositiveNumber.description(""));
  add_json(command, arguments.json);
}

int run(int argc, char** argv) {
  CLI::App app("Is the GPU worth it for your job? Runs it on whichever side wins.", "breakeven");
  app.set_version_flag("--version", "breakeven " + version());
  app.require_subcommand(0, 1);
  int status = 0;

  DevicesArguments devices;
  CLI::App& devices_command = *app.add_subcommand("devices", "Describe the CPU and each GPU");
  add_json(devices_command, devices.json);
  devices_command.callback([&] { status = run_devices(devices); });

  OperationArguments operation;
  const auto add_operation = [&](Op op, const char* help, const char* files_help) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name_of(op), help);
    command.add_option("files", operation.files, files_help)->type_name("FILE");
    add_operation_options(command, operation);
    command.callback([&, op] { status = run_operation(op, operation); });
    return command;
  };
  add_operation(Op::matmul, "Multiply two matrices",
                "A and B. With none, matrix_A.txt times matrix_B.txt goes to result.txt");
  add_operation(Op::add, "Add two matrices", "A and B");
  add_operation(Op::increment, "Add a number to every entry",
                "A, which stays as it is unless -o names it")
      .add_option("--by", operation.by, "The number to add (1)")
      ->type_name("N");
  add_operation(Op::sum, "Sum the entries", "A")
      .add_option("--axis", operation.axis, "0 sums each column, and 1 each row")
      ->type_name("N");

  std::string profile_json;
  CLI::App& calibrate_command = *app.add_subcommand(
      "calibrate", "Measure this machine, so that --device auto chooses better");
  add_json(calibrate_command, profile_json);
  calibrate_command.callback([&] { status = run_calibrate(profile_json); });

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : exit_bad_input;
  }
  if (!app.get_subcommands().empty()) return status;
  std::fputs(app.help().c_str(), stderr);
  return exit_bad_input;
}

int fail(const char* message, int status) {
  std::fprintf(stderr, "breakeven: %s\n", message);
  return status;
}

}  // namespace
}  // namespace breakeven::cli

int main(int argc, char** argv) {
  using namespace breakeven;
  try {
    return cli::run(argc, argv);
  } catch (const FileError& error) {
    return cli::fail(error.what(), cli::exit_bad_input);
  } catch (const ValueError& error) {
    return cli::fail(error.what(), cli::exit_bad_input);
  } catch (const TypeError& error) {
    return cli::fail(error.what(), cli::exit_bad_input);
  } catch (const std::bad_alloc&) {
    return cli::fail("out of host memory", cli::exit_failed);
  } catch (const std::exception& error) {
    return cli::fail(error.what(), cli::exit_failed);
  }
}
