#!/bin/bash
# Runs a command on an offline GPU host, from the top of the repository, with what pack.py put in BUNDLE.
#   tools/gpu_host/run.sh BUNDLE python3 -m tests.cases
#   tools/gpu_host/run.sh BUNDLE python3 -m bench
# The parts that pack_chromium.sh wrote may lie in BUNDLE or in /tmp. Only the site is unpacked anew each time.
set -euo pipefail
shopt -s nullglob
bundle=$1
shift
export ONNXIDE_BUILT=${ONNXIDE_BUILT:-/tmp/onnxide} PYTHONUNBUFFERED=1 PYTHONPATH=pkg
built=$ONNXIDE_BUILT
mkdir -p "$built"

once() { # NAME COMMAND...
  local stamp=$built/$1.done
  shift
  [ -e "$stamp" ] || { "$@" && touch "$stamp"; }
}

unpack_chromium() {
  local -A parts=()
  for part in /tmp/chromium.a? "$bundle"/chromium.a?; do parts[${part##*.}]=$part; done
  [ -n "${parts[aa]:-}" ] || { echo "chromium.aa is in neither /tmp nor $bundle" >&2; return 1; }
  for suffix in a{a..z}; do [ -z "${parts[$suffix]:-}" ] || cat "${parts[$suffix]}"; done | xz -d -T0 | tar x -C "$built"
}

peer=("$bundle"/peer-*.tar.xz)
jobs=()
once chromium unpack_chromium & jobs+=($!)
once "$(basename "$peer")" tar xf "$peer" -C "$built" & jobs+=($!)
python3 -m tools.gpu_host.hollow "$bundle/hollow" & jobs+=($!)
rm -rf "$built/dist" "$built/build/pages"
tar xf "$bundle/site.tar.gz" -C "$built"
for job in "${jobs[@]}"; do wait "$job"; done

export ONNXIDE_CHROMIUM=$built/chrome/chromium-headless-shell
export LD_LIBRARY_PATH=$built/chrome/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
# In a container, NVIDIA's driver is mounted where the Vulkan and EGL loaders do not look.
nvidia=/usr/local/nvidia/share
if [ -d $nvidia ]; then
  export VK_DRIVER_FILES=$nvidia/vulkan/icd.d/nvidia_icd.json
  export __EGL_VENDOR_LIBRARY_FILENAMES=$nvidia/glvnd/egl_vendor.d/10_nvidia.json
fi
exec "$@"
