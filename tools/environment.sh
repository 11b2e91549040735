# shellcheck shell=bash disable=SC2154
# Makes environments inside the checkout. `dev` sources this and sets $root.

micromamba_url=https://github.com/mamba-org/micromamba-releases/releases/download/2.3.3-0/micromamba-linux-64
micromamba_sha256=9496f94a8b78c536573c93d946ec9bba74bd9ff79ee55aaa4b546e30db8f511b

fail() {
  echo "dev: $*" >&2
  exit 1
}

# Prints the path of a micromamba, and fetches one if the machine has none.
find_micromamba() {
  local own=$root/.env/micromamba
  command -v micromamba && return
  if [[ ! -x $own ]]; then
    echo "Fetching micromamba (18 MB)." >&2
    if command -v curl >/dev/null; then
      curl --fail --location --progress-bar --output "$own.part" "$micromamba_url"
    else
      wget --quiet --show-progress --output-document "$own.part" "$micromamba_url"
    fi || fail "cannot fetch $micromamba_url; put micromamba on PATH, or check the network"
    sha256sum --check --status <<<"$micromamba_sha256  $own.part" ||
      fail "$micromamba_url does not have the expected checksum, so it was not run"
    chmod +x "$own.part"
    mv "$own.part" "$own"
  fi
  echo "$own"
}

# ensure_environment PREFIX CONDA_FILE DOWNLOAD_SIZE [PIP_FILE]
ensure_environment() {
  local prefix=$1 packages=$2 size=$3 requirements=${4:-} wanted micromamba
  # An environment holds its own path, so a checkout that has moved needs a new one.
  wanted=$(cat - "$packages" "${requirements:-/dev/null}" <<<"$prefix" | sha256sum)
  [[ -f $prefix/.installed && $(<"$prefix/.installed") == "$wanted" ]] && return
  [[ $(uname -sm) == "Linux x86_64" ]] || fail "breakeven needs Linux on x86-64, not $(uname -sm)"

  micromamba=$(find_micromamba) || exit
  echo "Installing ${packages#"$root"/} in ${prefix#"$root"/}: about $size to download, once."
  rm -rf "$prefix"
  MAMBA_ROOT_PREFIX=$root/.env/mamba "$micromamba" create --yes --prefix "$prefix" --file "$packages"
  if [[ $requirements ]]; then
    "$prefix/bin/python" -m pip install --root-user-action=ignore --requirement "$requirements"
  fi
  echo "$wanted" >"$prefix/.installed"
}
