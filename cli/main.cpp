#include <fmt/format.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <breakeven/breakeven.hpp>

#include <csignal>
#include "commands.hpp"

namespace breakeven::cli {
namespace {

void add_json(CLI::App& command, std::string& path) {
  command.add_option("--json", path, "Write the report as JSON (- is standard output)")
      ->type_name("FILE");
}

CLI::Option* add_word(CLI::App& command, const char* name, auto& value, const char* words,
                      const char* help) {
  return command.add_option(name, value, help)->type_name(words);
}

void add_report_options(CLI::App& command, ReportArguments& arguments) {
  add_json(command, arguments.json);
  add_word(command, "--csv", arguments.csv, "FILE", "Write the results as CSV");
  add_word(command, "--html", arguments.html, "FILE",
           "Write one page with charts, which works offline");
  add_word(command, "--budget", arguments.budget, "SECONDS", "About how long measuring may take")
      ->check(CLI::PositiveNumber.description(""));
}

void add_data_options(CLI::App& command, CallArguments& arguments, const char* dtype_help) {
  add_word(command, "--dtype", arguments.dtype, "T", dtype_help);
  add_word(command, "--overflow", arguments.overflow, "error|wrap",
           "What an integer that does not fit does");
  const char* group = "Where a file can be read in two ways";
  const auto yes_or_no = CLI::IsMember({"yes", "no"}).description("");
  const auto add_question = [&](const char* name, std::optional<bool>& answer, const char* help) {
    add_word(command, name, answer, "yes|no", help)->group(group)->check(yes_or_no);
  };
  add_question("--size-line", arguments.size_line, "Whether it starts with 'rows cols'");
  add_question("--header", arguments.header, "Whether its first row holds names");
  add_question("--labels", arguments.labels, "Whether its first column holds names");
  add_question("--empty-rows", arguments.empty_rows, "Whether rows of empty cells are rows of NaN");
  add_word(command, "--decimal", arguments.decimal, "point|comma", "Its decimal mark")
      ->group(group);
  add_word(command, "--delimiter", arguments.delimiter, "comma|semicolon|tab|space|bar|none",
           "What separates its cells")
      ->group(group);
}

void add_call_options(CLI::App& command, CallArguments& arguments, const char* dtype_help) {
  add_word(command, "--device", arguments.device, "auto|cpu|gpu|gpu:N", "Where to compute");
  add_word(command, "--method", arguments.method, "auto|native", "native avoids the int8 engine");
  add_data_options(command, arguments, dtype_help);
}

void add_operations(CLI::App& app, OperationArguments& arguments, int& status) {
  for (const Op op : all_ops()) {
    CLI::App& command =
        *app.add_subcommand(name_of(op), traits_of(op).summary)->group("Operations");
    add_word(command, "files", arguments.files, "FILE", traits_of(op).files);
    add_word(command, "-o,--output", arguments.output, "FILE",
             "Where the result goes (- is standard output)");
    add_call_options(command, arguments.call, "The result's type, such as int32 or float32");
    command.add_flag("--explain", arguments.explain,
                     "Say which device, scheme and kernel ran, and why");
    command.add_flag("--compare", arguments.compare, "Run on both devices, verify, and time them");
    add_report_options(command, arguments.report);
    command.callback([&, op] { status = run_operation(op, arguments); });
    if (traits_of(op).takes_number)
      add_word(command, "--by", arguments.by, "N", "The number to add (1)");
    if (is_reduction(op))
      add_word(command, "--axis", arguments.axis, "N", "0 sums each column, and 1 each row");
  }

  CLI::App& convert =
      *app.add_subcommand("convert", "Write a matrix in the format of -o's extension")
           ->group("Operations");
  add_word(convert, "file", arguments.files, "FILE",
           "Text, CSV, TSV, .npy or Matrix Market, perhaps gzipped")
      ->required()
      ->expected(1)
      ->allow_extra_args(false);
  add_word(convert, "-o,--output", arguments.output, "FILE",
           ".txt, .csv, .tsv, .npy or .mtx, perhaps with .gz");
  add_data_options(convert, arguments.call, "The type to write");
  convert.callback([&] { status = run_convert(arguments); });
}

void add_kernel_options(CLI::App& command, QuestionArguments& arguments) {
  KernelFile& kernel = arguments.kernel;
  const auto add = [&](const char* name, auto& value, const char* words, const char* help) {
    return add_word(command, name, value, words, help)
        ->group("Your own kernel")
        ->allow_extra_args(false)
        ->each([&](const std::string&) { arguments.has_kernel_flags = true; });
  };
  command
      .add_flag_callback(
          "--list", [&] { arguments.has_kernel_flags = arguments.lists = true; },
          "Only show the kernels, and what would be assumed")
      ->group("Your own kernel");
  add("--kernel", kernel.kernel, "NAME", "Which one, such as add or 'mul<float,16>'");
  add("--cpu", kernel.cpu, "FUNCTION", "Its CPU twin in the same file, which is the reference");
  add("--expect", kernel.expects, "NAME=FILE", "The right values of an output");
  add("--arg", kernel.args, "NAME=SPEC", "A value, in, out, inout, len:N*N, fill:0, or a file");
  add("--block", kernel.blocks, "128,256|16x16", "The blocks to try");
  add("--grid", kernel.grids, "FORMULA", "Such as 'ceil(n/block.x)'");
  add("--shared", kernel.shared, "FORMULA", "Bytes of dynamic shared memory");
  add("--param", kernel.params, "NAME=V1,V2", "Values to try for a macro or a template parameter");
  add("--where", kernel.wheres, "CONDITION", "Only settings that meet it");
  add("--timeout", kernel.timeout, "SECONDS", "For one run (10; 60 for the CPU twin)");
  add("--tolerance", kernel.tolerance, "RELATIVE",
      "For floats, where rounding is not all that may differ");
  add("-I", kernel.include_folders, "DIR", "A folder of headers");
  add("-D", kernel.defines, "MACRO[=VALUE]", "Defines a macro");
}

void add_questions(CLI::App& app, QuestionArguments& arguments, int& status) {
  const auto add = [&](const char* name, const char* help, const char* words_help,
                       int (*run)(const QuestionArguments&)) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name, help)->group("Questions");
    add_word(command, "what", arguments.words, "", words_help);
    add_word(command, "--size", arguments.size, "N|WxH|MxKxN|NAME=N,...",
             "The size of the random data, such as 1e6");
    add_call_options(command, arguments.call, "The data's type, such as int32 or float32");
    add_report_options(command, arguments.report);
    command.callback([&, run] { status = run(arguments); });
    return command;
  };
  CLI::App& compare = add("compare", "Is the GPU worth it, and from what size?",
                          "add, increment, sum or matmul, perhaps with its files; or a file with a "
                          "kernel. With nothing, the "
                          "six classic experiments",
                          run_compare);
  add_word(compare, "--experiment", arguments.experiment, "N", "Only this experiment, from 1 to 6")
      ->check(CLI::Range(1, 6).description(""));
  add_word(compare, "--profile", arguments.profile, "NAME|FILE",
           "Predict the GPU's side, from h100 or a file of calibrate's");

  add_kernel_options(compare, arguments);

  CLI::App& streams =
      add("streams", "Do streams help a sum of two arrays?", "Perhaps its two files", run_streams);
  add_word(streams, "--streams", arguments.streams, "N,N,...", "The counts to try (1,2,4,10)")
      ->delimiter(',')
      ->allow_extra_args(false);
  add_word(streams, "--wait", arguments.wait, "spin|yield|block|auto", "Only this way of waiting");

  CLI::App& tune = add(
      "tune", "Which launch settings are best?",
      "add, increment, sum or matmul; a file with a kernel, whose code is run; or -- and a program",
      run_tune);
  add_kernel_options(tune, arguments);
  tune.add_flag("--run", arguments.runs, "Build the file's own main(), and record that")
      ->group("Your own kernel");

  CLI::App& trace = *app.add_subcommand("trace", "Where does a program's time go? Name it after --")
                         ->group("Questions");
  add_report_options(trace, arguments.report);
  trace.remove_option(trace.get_option("--budget"));
  trace.allow_extras();
  trace.callback([&] {
    arguments.words = trace.remaining();
    status = run_trace(arguments);
  });
}

int run(int argc, char** argv) {
  CLI::App app("Is the GPU worth it for your job? Runs it on whichever side wins.", "breakeven");
  app.set_version_flag("--version", "breakeven " + version());
  app.require_subcommand(0, 1);
  int status = 0;
  QuestionArguments question;
  add_questions(app, question, status);
  OperationArguments operation;
  add_operations(app, operation, status);
  std::string json;
  const auto add_plain = [&](const char* name, const char* help, int (*run)(const std::string&)) {
    add_json(*app.add_subcommand(name, help)->group("This machine")->callback([&, run] {
      status = run(json);
    }),
             json);
  };
  add_plain("devices", "Describe the CPU and each GPU", run_devices);
  add_plain("calibrate", "Measure this machine, so that --device auto chooses better",
            run_calibrate);

  // All that follows -- is the program's own.
  const std::vector<std::string> words(argv, argv + argc);
  if (argc > 1 && (words[1] == "tune" || words[1] == "trace")) {
    argc = static_cast<int>(std::ranges::find(words, "--") - words.begin());
    if (argc < std::ssize(words)) question.program.assign(words.begin() + argc + 1, words.end());
  }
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
  std::signal(SIGBUS, [](int) {
    constexpr std::string_view message =
        "breakeven: a .npy file was cut short while it was in use\n";
    std::ignore = write(STDERR_FILENO, message.data(), message.size());
    _exit(cli::exit_bad_input);
  });
  try {
    return cli::run(argc, argv);
  } catch (const cli::Interrupted& interrupted) {
    std::signal(interrupted.signal, SIG_DFL);
    return std::raise(interrupted.signal);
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
