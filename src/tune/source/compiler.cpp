#include "tune/source/compiler.hpp"

#include <fmt/ranges.h>

#include <breakeven/errors.hpp>
#include <regex>

#include <future>
#include "core/embed.hpp"
#include "core/files.hpp"
#include "core/process.hpp"
#include "core/text.hpp"

BE_EMBED(probe_code, "src/tune/source/describe.cuh.in")

namespace breakeven::tuning {
namespace {

namespace fs = std::filesystem;

std::string find_nvcc() {
  const auto variable = [](const char* name) {
    return std::string(std::getenv(name) != nullptr ? std::getenv(name) : "");
  };
  if (!variable("CUDACXX").empty()) return variable("CUDACXX");
  const std::string folders =
      fmt::format("{}:{}/bin:/usr/local/cuda/bin", variable("PATH"), variable("CUDA_HOME"));
  for (const std::string_view folder : split(folders, ":")) {
    std::error_code error;
    if (const fs::path path = fs::path(folder) / "nvcc";
        path.is_absolute() && fs::exists(path, error))
      return path;
  }
  throw DeviceError(
      "a kernel is compiled by nvcc, which was not found: put a CUDA toolkit's on PATH, or name it "
      "in CUDACXX");
}

std::vector<std::string> absent_headers(std::string_view output) {
  constexpr std::string_view marker = "warning: #warning breakeven_absent ";
  std::set<std::string> names;
  for (const std::string_view line : split(output, "\n")) {
    const size_t at = line.find(marker);
    if (at != std::string_view::npos)
      names.emplace(
          trimmed(line.substr(at + marker.size(), line.rfind(" [-W") - at - marker.size())));
  }
  return {names.begin(), names.end()};
}

/// The first few errors, as FILE:LINE: error: and the user's line.
std::string errors_in(std::string_view output) {
  constexpr int most_errors = 4;
  static const std::regex place(R"(\((\d{1,9})\): (catastrophic )?error)");
  std::string text;
  int errors = 0;
  bool is_in_error = false;
  for (const std::string_view line : split(output, "\n")) {
    if (line.find(": error") != std::string_view::npos ||
        line.find("error: ") != std::string_view::npos ||
        line.find("fatal") != std::string_view::npos) {
      is_in_error = ++errors <= most_errors;
    } else if (!line.starts_with(' ')) {
      is_in_error = false;
    }
    if (is_in_error)
      text += std::regex_replace(std::string(line.substr(0, 400)), place, ":$1: error") + "\n";
  }
  if (const auto absent = absent_headers(output); !absent.empty()) {
    text += fmt::format("{} could not be found; -I DIR names a folder of headers\n",
                        fmt::join(absent, " and "));
  }
  return std::string(trimmed(errors == 0 ? output : text));
}

Type type_of(double code) {
  const auto number = static_cast<int64_t>(code);
  const int kind = number % 100 / 10;
  const int size = number % 10;
  Type type{number % 200 >= 100, number % 1000 >= 200, std::nullopt,
            static_cast<int>(number / 1000)};
  if (kind == 1) type.dtype = DType::boolean;
  if (kind == 2 || kind == 3) type.dtype = integer_dtype(size, kind == 2);
  if (kind >= 4) type.dtype = size == 8 ? DType::float64 : DType::float32;
  if (kind >= 5) type.narrowing = kind == 5 ? Narrowing::float16 : Narrowing::bfloat16;
  return type;
}

bool includes(const std::string& text, const char* header) {
  return text.find(fmt::format("#include <{}>", header)) != std::string::npos ||
         text.find(fmt::format("#include \"{}\"", header)) != std::string::npos;
}

std::string with_probe(const std::string& text, const Function& function, const std::string& name) {
  std::vector<std::string> defaults;
  defaults.reserve(function.parameters.size());
  for (const Declared& parameter : function.parameters) {
    const bool is_number =
        !parameter.default_value.empty() && parameter.text.find_first_of("*[") == std::string::npos;
    defaults.push_back(is_number ? fmt::format("(BreakevenNumber)({})", parameter.default_value)
                                 : "0");
  }
  const std::string scope = function.name.substr(
      0, function.name.rfind("::") == std::string::npos ? 0 : function.name.rfind("::"));
  return fmt::format(
      "{0}\n#line {1} {2:?}\n{3} using BreakevenFunction = decltype(&::{4}); "
      "extern \"C\" {{ {5}BreakevenFunction breakeven_entry = &::{4}; "
      "__device__ BreakevenNumber breakeven_defaults[] = {{0, 0, {6}}}; "
      "__device__ auto breakeven_types = breakeven_describe<BreakevenFunction>(); }}\n",
      text, function.line, function.file, scope.empty() ? "" : "using namespace " + scope + ";",
      name, function.is_kernel ? "__device__ " : "", fmt::join(defaults, ", "));
}

}  // namespace

Compiler::Compiler(fs::path folder, const std::vector<std::string>& include_folders, int capability)
    : folder_(std::move(folder)),
      command_{find_nvcc(), "-O3", "--expt-relaxed-constexpr",
               fmt::format("-arch=sm_{}", capability)} {
  if (const char* host = std::getenv("CXX"); host != nullptr && *host != '\0')
    command_.insert(command_.end(), {"-ccbin", host});
  // nvcc hands its arguments to a shell. So it sees only our names: folders as links, macros as
  // code.
  for (const std::string& given : include_folders) {
    std::error_code error;
    if (!fs::is_directory(given, error))
      throw FileError(fmt::format("-I {}: there is no such folder", given));
    const fs::path link = folder_ / fmt::format("include{}", command_.size());
    fs::create_directory_symlink(fs::absolute(given), link);
    command_.push_back("-I" + link.string());
  }
}

std::string Compiler::write(const std::string& text, const std::vector<std::string>& macros,
                            bool has_probe) {
  std::string code = fmt::format("{}#line 1 \"-D or --param\"\n", has_probe ? probe_code() : "");
  for (const std::string& macro : macros) {
    const size_t sign = macro.find('=');
    code += fmt::format("#define {} {}\n", macro.substr(0, sign),
                        sign == std::string::npos ? "1" : macro.substr(sign + 1));
  }
  const std::string path = folder_ / fmt::format("part{}.cu", files_++);
  write_file(path, code + text);
  return path;
}

std::string Compiler::run(const std::vector<std::string>& arguments, bool prefers_17) {
  std::string errors;
  for (const int standard : {prefers_17 ? 17 : 20, prefers_17 ? 20 : 17}) {
    try {
      return run_as(standard, arguments);
    } catch (const FileError& error) {
      if (errors.empty()) errors = error.what();
    }
  }
  throw FileError(errors);
}

std::string Compiler::run_as(int standard, const std::vector<std::string>& arguments) {
  std::vector<std::string> command = command_;
  command.push_back(fmt::format("-std=c++{}", standard));
  command.insert(command.end(), arguments.begin(), arguments.end());
  Process nvcc(command, Process::Channel::output);
  std::string output;
  while (nvcc.receive(output, 0.05)) {
    if (is_cancelled_) throw Error("the compiler was stopped");
  }
  if (const auto failure = nvcc.failure())
    throw FileError(output.empty() ? "nvcc failed: " + *failure : errors_in(output));
  return output;
}

Compiled Compiler::describe(const std::string& path, const Function& function,
                            std::string& module) {
  Compiled compiled{.absent_headers = absent_headers(
                        run({"-ptx", path, "-o", path + ".ptx", "-MMD", "-MF", path + ".d"}))};
  module = read_file(path + ".ptx");
  const std::vector<double> codes = ptx::read_doubles(module, "breakeven_types");
  const std::vector<double> defaults = ptx::read_doubles(module, "breakeven_defaults");
  if (codes.size() != function.parameters.size() + 2 ||
      function.parameters.size() > ptx::Kernel::max_parameters) {
    throw ValueError(fmt::format("the parameters of {} must be written out, and at most {}",
                                 function.name, ptx::Kernel::max_parameters));
  }
  compiled.result = type_of(codes[0]);
  for (size_t i = 0; i < function.parameters.size(); ++i) {
    Type& type = compiled.parameters.emplace_back(type_of(codes[i + 1]));
    if (!function.parameters[i].default_value.empty()) type.default_value = defaults[i + 2];
  }
  std::string everything;
  const std::string headers = read_file(path + ".d");
  for (const std::string_view word : split(headers, " ")) {
    std::error_code error;
    if (fs::is_regular_file(trimmed(word), error))
      everything += read_file(std::string(trimmed(word)));
  }
  compiled.fingerprint = std::hash<std::string>()(everything);
  return compiled;
}

Compiled Compiler::kernel(const std::string& text, const Function& function,
                          const std::string& name, const std::vector<std::string>& macros) {
  const std::string path = write(with_probe(text, function, name), macros);
  std::string module;
  Compiled compiled = describe(path, function, module);
  compiled.kernel = ptx::parse_kernel(module, ptx::read_address(module, "breakeven_entry"));
  compiled.ptx_file = path + ".ptx";
  compiled.binary = path + ".cubin";
  run({"-cubin", path + ".ptx", "-o", compiled.binary});
  return compiled;
}

Compiled Compiler::cpu_function(const std::string& text, const Function& function,
                                const std::string& name, const std::vector<std::string>& macros) {
  const std::string path = write(
      fmt::format(
          "{}extern \"C\" void {}(BreakevenPlace* breakeven_in, BreakevenPlace breakeven_out) "
          "{{ breakeven_apply(breakeven_entry, breakeven_in, breakeven_out); }}\n",
          with_probe(text, function, name), cpu_entry),
      macros);
  auto library = std::async(std::launch::async, [&] {
    run({"-shared", "-Xcompiler=-fPIC,-fopenmp", path, "-o", path + ".so"});
  });
  std::string module;
  Compiled compiled = describe(path, function, module);
  library.get();
  compiled.binary = path + ".so";
  return compiled;
}

std::string Compiler::program(const std::string& text, const std::vector<std::string>& macros) {
  const std::string path = write(text, macros, false);
  std::vector<std::string> arguments = {path, "-o", path + ".out"};
  // Only what the text names, since few machines have them all.
  for (const auto& [header, flag] : {std::pair("cublas_v2.h", "-lcublas"),
                                     {"cublas.h", "-lcublas"},
                                     {"cublasLt.h", "-lcublasLt"},
                                     {"curand.h", "-lcurand"},
                                     {"cufft.h", "-lcufft"},
                                     {"cusparse.h", "-lcusparse"},
                                     {"cusolverDn.h", "-lcusolver"},
                                     {"omp.h", "-Xcompiler=-fopenmp"}}) {
    if (includes(text, header)) arguments.emplace_back(flag);
  }
  run(arguments, true);
  return path + ".out";
}

std::string Compiler::first_error(const std::string& text,
                                  const std::vector<std::string>& macros) try {
  const std::string path = write(text, macros);
  run({"-ptx", path, "-o", path + ".ptx"});
  return "";
} catch (const FileError& error) {
  return std::string(first_line(error.what()));
}

}  // namespace breakeven::tuning
