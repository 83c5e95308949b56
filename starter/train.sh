#!/usr/bin/env bash
# Trains the built-in model, and measures it on samples that it has not seen.
#
#   train.sh DATA WORK [FLAG...]
#
# DATA holds the view folders backdoors/ and backdoors-unseen/, with their tokens (see docs/starter.md).
# WORK gets the harmless programs, which are downloaded once. MALKIN is the binary to use.
set -euo pipefail

here=$(dirname "$0")
data=${1:?usage: train.sh DATA WORK}
work=${2:?usage: train.sh DATA WORK}
malkin=${MALKIN:-$here/../bin/malkin}
shift 2

[ -d "$work/programs/background" ] || "$here/programs.sh" background "$work/programs/background"
[ -d "$work/held-out/clean" ] || "$here/programs.sh" held-out "$work/held-out/clean"

"$malkin" train --row-width 256 --background benign --min-confidence 0.7 --index-tokens 450000 \
	--scope "The starter model knows seven old backdoor families (Bifrose, BlackHole, Bredolab, DsBot, Gbot, Hupigon, Poison) and nothing else: unknown does not mean clean. Train your own with: malkin train SAMPLES -o my.malkin" \
	"$@" "$data/backdoors" "$work/programs" -o "$here/starter.malkin"
"$malkin" eval --model "$here/starter.malkin" "$work/held-out" "$data/backdoors-unseen"
