# shellcheck shell=bash
# Shared by the scripts. Sourcing it moves to the root of the checkout.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
ROOT=$(pwd -P)
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/rillway
mkdir -p "$CACHE"

say() { echo "==> $*" >&2; }

die() {
  echo "error: $*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif have sudo; then
    sudo "$@"
  else
    die "this needs root, and sudo is not installed: $*"
  fi
}

# A short name for the contents of some files.
digest() { cat "$@" | sha256sum | cut -c1-12; }

need_packages() {
  local package missing=()
  if ! have dpkg-query; then
    say "This is not Debian, so nothing is installed. Its equivalents of these must be there: $*"
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}\n' "$package" 2>/dev/null | sort -u) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "Installing ${missing[*]}"
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends "${missing[@]}" >&2
}

# need_conda FOLDER SPEC: fails where micromamba is missing or conda-forge lacks the package.
need_conda() {
  [[ ! -e $1/.complete ]] || return 0
  have micromamba || return 1
  say "Installing $2 from conda-forge"
  rm -rf "$1"
  micromamba create -qy -p "$1" --override-channels -c conda-forge "$2" >&2 && touch "$1/.complete"
}

# need_venv FOLDER REQUIREMENTS
need_venv() {
  [[ ! -e $1/.complete || ! -x $1/bin/python ]] || return 0
  python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || die "python3 must be 3.11 or later"
  say "Installing the Python packages of $2"
  python3 -m venv --clear "$1"
  "$1/bin/pip" install -q --no-deps -r "$2" >&2
  touch "$1/.complete"
}

# Puts the pinned Python environment first on PATH.
need_python() {
  local venv
  venv=$CACHE/venv-$(digest e2e/requirements.txt)
  need_venv "$venv" e2e/requirements.txt
  export PATH=$venv/bin:$PATH
}

need_java() {
  java --version 2>/dev/null | awk 'NR == 1 {new = int($2) >= 17} END {exit !new}' ||
    need_packages default-jre-headless
}

# need_jars FOLDER POM: Java, and the jars that a pom names.
need_jars() {
  need_java
  [[ ! -d $1 ]] || return 0
  have mvn || need_packages maven
  say "Fetching the jars of $2"
  mvn -B -q -f "$2" -Dmaven.repo.local="$CACHE/maven" -DoutputDirectory="$1.part" \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
  mv "$1.part" "$1"
}

# Puts MinIO on PATH.
need_minio() {
  if have minio; then return; fi
  need_conda "$CACHE/minio" minio-server || die "this needs minio on PATH, or micromamba to install it"
  export PATH=$PATH:$CACHE/minio/bin
}

HELM_VERSION=4.2.0

download_helm() {
  local archive platform
  platform=linux-$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
  archive=helm-v$HELM_VERSION-$platform.tar.gz
  have curl || need_packages ca-certificates curl
  say "Downloading $archive"
  mkdir -p "$1/bin"
  (
    cd "$1" || exit
    curl -fsSL --retry 3 --remote-name-all "https://get.helm.sh/$archive"{,.sha256sum}
    sha256sum --check --quiet "$archive.sha256sum"
    tar -xzf "$archive" -C bin --strip-components 1 "$platform/helm"
    rm "$archive"{,.sha256sum}
    touch .complete
  )
}

# Puts Helm on PATH.
need_helm() {
  local folder=$CACHE/helm-$HELM_VERSION
  if have helm; then return; fi
  need_conda "$folder" "kubernetes-helm=$HELM_VERSION" || download_helm "$folder"
  export PATH=$folder/bin:$PATH
}

# Puts Prometheus on PATH.
need_prometheus() {
  if have prometheus; then return; fi
  need_conda "$CACHE/prometheus" prometheus || die "this needs prometheus on PATH, or micromamba to install it"
  export PATH=$PATH:$CACHE/prometheus/bin
}

# need_npm FOLDER PACKAGE_JSON
need_npm() {
  have npm || need_packages npm
  [[ ! -e $1/.complete ]] || return 0
  say "Installing the packages of $2"
  install -D -t "$1" "$2"
  npm install --prefix "$1" --silent --no-audit --no-fund --ignore-scripts >&2
  touch "$1/.complete"
}

# Its programs alone: the package would also make a cluster, and start it.
need_postgres() {
  if compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then return; fi
  need_packages postgresql-common
  as_root sed -i 's/^#* *create_main_cluster.*/create_main_cluster = false/' /etc/postgresql-common/createcluster.conf
  need_packages postgresql
}

# debootstrap_into FOLDER PACKAGES: a tree of this host's Debian, whose libraries the programs are built for.
debootstrap_into() {
  local release mirror
  need_packages debootstrap
  release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $release" 'Origin: Debian' | sed -n 1p)
  say "Making a tree of Debian $release"
  # Its mounts end with it.
  as_root unshare --mount debootstrap --variant=minbase --include="$2" "$release" "$1" ${mirror:+"$mirror"} >/dev/null
}

# Builds bin/rillway, unless these arguments name another program.
need_release() { [[ " $*" == *" --rillway"[\ =]* ]] || scripts/build; }

# The folder of a cargo profile: debug, release or dist.
profile_dir() { realpath -m "${CARGO_TARGET_DIR:-$ROOT/target}/$1"; }

# Makes cargo compile this workspace's own crates again. Dependencies and incremental caches stay.
forget_workspace() {
  local folder
  folder=$(profile_dir "$1")
  [[ -d $folder ]] || return 0
  flock "$folder/.cargo-lock" rm -rf "$folder"/.fingerprint/rillway-* "$folder/.checkout"
}
