#include "plan/profile.hpp"

#include <fmt/format.h>

#include <breakeven/errors.hpp>
#include <nlohmann/json.hpp>
#include "core/embed.hpp"
#include "cpu/kernels.hpp"
#include "cuda/products.hpp"

BE_EMBED(h100_profile, "profiles/h100.json")

namespace breakeven {
namespace {

using Json = nlohmann::ordered_json;

template <class Owner>
struct Field {
  const char* name;
  double Owner::* member;
  double least;  ///< no machine lies outside these, so a value that does is damage
  double most;
};

constexpr auto rate_fields =
    std::to_array<Field<Rates>>({{"memory", &Rates::memory, 1e6, 1e16},
                                 {"int8", &Rates::int8, 1e6, 1e19},
                                 {"float32", &Rates::float32, 1e6, 1e19},
                                 {"float64", &Rates::float64, 1e6, 1e19},
                                 {"direct32", &Rates::direct32, 1e6, 1e19},
                                 {"direct64", &Rates::direct64, 1e6, 1e19},
                                 {"direct_wide", &Rates::direct_wide, 1e5, 1e19},
                                 {"plane_elements", &Rates::plane_elements, 1e5, 1e19},
                                 {"step", &Rates::step, 0, 0.05},
                                 {"wait", &Rates::wait, 0, 0.05}});

constexpr auto link_fields = std::to_array<Field<Link>>({{"pinned", &Link::pinned, 1e6, 1e16},
                                                         {"staged", &Link::staged, 1e6, 1e16},
                                                         {"latency", &Link::latency, 0, 0.05},
                                                         {"start_up", &Link::start_up, 0, 600}});

Json tree(const auto& owner, const auto& fields) {
  Json json;
  for (const auto& field : fields) json[field.name] = owner.*field.member;
  return json;
}

template <class Owner, size_t Count>
Owner read(const Json& json, const std::array<Field<Owner>, Count>& fields) {
  Owner owner;
  for (const auto& field : fields) {
    const double value = json.at(field.name);
    if (value < field.least || value > field.most) {
      throw ValueError(fmt::format("its '{}' cannot be {}", field.name, value));
    }
    owner.*field.member = value;
  }
  return owner;
}

Rates read_rates(const Json& side, const char* units, bool is_gpu) {
  Rates rates = read(side.at("rates"), rate_fields);
  rates.architecture = &cpu::architecture();
  if (is_gpu)
    rates.architecture = side.value("fuses_planes", false) ? &cuda::hopper() : &cuda::any_gpu();
  rates.units = side.at(units);
  if (rates.units < 1) throw ValueError(fmt::format("its '{}' cannot be {}", units, rates.units));
  return rates;
}

}  // namespace

std::string instructions_of(const CpuInfo& cpu) {
  return cpu.vector_instructions + ", " + cpu.matrix_instructions;
}

bool Profile::describes(const CpuInfo& info) const {
  return cpu_name == info.name && cpu_instructions == instructions_of(info) &&
         cpu.units == info.threads;
}

const Profile::Gpu* Profile::find(const GpuInfo& info) const {
  const auto found = std::ranges::find_if(gpus, [&](const Gpu& gpu) {
    return gpu.name == info.name && gpu.measured.rates.units == info.multiprocessors;
  });
  return found == gpus.end() ? nullptr : &*found;
}

std::string to_json(const Profile& profile) {
  Json json = {{"profile", profile_version},
               {"cpu",
                {{"name", profile.cpu_name},
                 {"instructions", profile.cpu_instructions},
                 {"threads", profile.cpu.units},
                 {"rates", tree(profile.cpu, rate_fields)}}},
               {"gpus", Json::array()}};
  for (const Profile::Gpu& gpu : profile.gpus) {
    json["gpus"].push_back({{"name", gpu.name},
                            {"multiprocessors", gpu.measured.rates.units},
                            {"memory_bytes", gpu.memory_bytes},
                            {"fuses_planes", gpu.measured.rates.architecture == &cuda::hopper()},
                            {"rates", tree(gpu.measured.rates, rate_fields)},
                            {"link", tree(gpu.measured.link, link_fields)}});
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::optional<Profile> shipped_profile(std::string_view name) {
  if (name == "h100") return parse_profile(h100_profile());
  return std::nullopt;
}

Profile parse_profile(std::string_view text) try {
  // Copying a tree recurses, so a deep one would overflow the stack.
  const Json json = Json::parse(text, [](int depth, Json::parse_event_t, const Json&) {
    if (depth > 32) throw ValueError("it is damaged (nested too deeply)");
    return true;
  });
  if (const int version = json.at("profile"); version < 1 || version > profile_version) {
    throw ValueError(fmt::format("it has version {}, and this breakeven reads up to {}", version,
                                 profile_version));
  }
  const Json& cpu = json.at("cpu");
  Profile profile{cpu.at("name"), cpu.at("instructions"), read_rates(cpu, "threads", false)};
  for (const Json& gpu : json.at("gpus")) {
    profile.gpus.push_back(
        {gpu.at("name"),
         gpu.at("memory_bytes"),
         {read_rates(gpu, "multiprocessors", true), read(gpu.at("link"), link_fields)}});
  }
  return profile;
} catch (const Json::exception& error) {
  throw ValueError(fmt::format("it is damaged ({})", error.what()));
}

}  // namespace breakeven
