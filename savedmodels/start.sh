#!/usr/bin/env bash
# Starts TF Serving on the models that models.config names or, if it names none, on every one in the models folder.
# Left to itself, TF Serving waits for ever on a folder that is missing, and unloads a model whose pin is missing.
set -euo pipefail
shopt -s nullglob

here=$(dirname "${BASH_SOURCE[0]}")
models=${MODEL_BASE_PATH:-/models}
served=${TMPDIR:-/tmp}/served.config

# Succeeds if a folder holds a version: any, or the one whose number follows.
has_version() {
    local graph
    for graph in "$1"/*/saved_model.pb; do
        if [[ $graph =~ /0*${2:-[0-9]+}/saved_model.pb$ && -r $graph ]]; then return 0; fi
    done
    return 1
}

# Fails unless a local folder holds a model, and each version in the list of numbers that follows.
require_versions() {
    local folder=$1 number
    if [[ $folder == *://* ]]; then return 0; fi
    for number in "" $2; do
        if ! has_version "$folder" "$number"; then
            echo "error: models.config names $folder, which holds no version${number:+ $number}" \
                "that user $UID can read." >&2
            return 1
        fi
    done
}

# Prints models.config, having seen that every folder, pinned version and labelled version in it exists.
named_models() {
    local token field="" depth=0 folder="" numbers=""
    while read -r token; do
        case $token in
        [\{\<]) depth=$((depth + 1)) ;;
        [\}\>])
            if [[ $field == specific || ($field == versions && -z $numbers) ]]; then
                echo "error: models.config has a 'specific' policy with no versions, which would serve nothing." >&2
                return 1
            fi
            depth=$((depth - 1))
            if ((depth == 1)); then # One model's entry ends here.
                require_versions "$folder" "$numbers" || return
                folder="" numbers=""
            fi
            ;;
        [\"\']*) if [[ $field == base_path ]]; then folder=${token:1:${#token}-2}; fi ;;
        [-0-9]*) if [[ $field == versions || $field == value ]]; then numbers+=" $token"; fi ;;
        *) field=$token ;;
        esac
    done < <(grep -oE "\"[^\"]*\"|'[^']*'|[-[:alnum:]_]+|[{}<>]" <<<"$1")
    echo "$1"
}

# Prints a config of the folders that hold a model, under the names that `tfmodels serve` would give them.
found_models() {
    local folder name names=" "
    echo "model_config_list {"
    for folder in "$models"/*; do
        has_version "$folder" || continue
        name=$(LC_ALL=C sed -E 's/[^A-Za-z0-9_.-]+/-/g; s/^[-.]+|[-.]+$//g; s/^$/model/' <<<"${folder##*/}")
        if [[ $names == *" $name "* ]]; then
            echo "warning: $folder is not served, since another folder has the name $name. Rename it." >&2
            continue
        fi
        names+="$name "
        # The previous version stays loaded, so that callers who ask for it by number outlive a push.
        printf '  config { name: "%s" base_path: "%s" model_platform: "tensorflow" %s }\n' "$name" \
            "$(sed -E 's/["\\]/\\&/g' <<<"$folder")" "model_version_policy { latest { num_versions: 2 } }"
    done
    echo "}"
    if [[ $names == " " ]]; then
        echo "error: $models holds no model that user $UID can read. Push one to savedmodels/production/NAME." >&2
        return 1
    fi
}

write_config() {
    local own
    own=$(sed -E 's/(^|[[:space:]])#.*//' "$here/models.config") || return
    if [[ $own == *base_path* ]]; then named_models "$own"; else found_models; fi >"$served.new" &&
        mv "$served.new" "$served"
}

write_config || exit 2
# While the server runs, a config that fails leaves the last good one in place.
while sleep 10 && kill -0 $$ 2>/dev/null; do write_config || true; done &

# A version that fails to load is tried five more times. Load threads keep that from holding up other rollouts, and
# a pause of 5 s, not a minute, keeps it short at start-up, when the ports open only after the last try.
# The two parallelism flags keep a batch on the thread that took it: handing these small ops to a pool costs more than
# running them. Flags given to this script come last, and so win.
exec tensorflow_model_server \
    --port=8500 \
    --rest_api_port=8501 \
    --model_config_file="$served" \
    --model_config_file_poll_wait_seconds=10 \
    --allow_version_labels_for_unavailable_models=true \
    --enable_batching=true \
    --batching_parameters_file="$here/batching.config" \
    --monitoring_config_file="$here/monitoring.config" \
    --num_load_threads=4 \
    --load_retry_interval_micros=5000000 \
    --tensorflow_intra_op_parallelism=1 \
    --tensorflow_inter_op_parallelism=-1 \
    "$@"
