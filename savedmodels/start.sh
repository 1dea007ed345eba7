#!/usr/bin/env bash
# Starts TF Serving on the models that models.config names or, if it names none, on every one in the models folder.
# TF Serving itself would wait for ever on a folder that is missing, and serve none of the others.
set -euo pipefail
shopt -s nullglob

here=$(dirname "${BASH_SOURCE[0]}")
models=${MODEL_BASE_PATH:-/models}
served=${TMPDIR:-/tmp}/served.config

has_version() {
    local graph
    for graph in "$1"/*/saved_model.pb; do
        if [[ $graph =~ /[0-9]+/saved_model.pb$ && -r $graph ]]; then return 0; fi
    done
    return 1
}

# Prints models.config, having seen that each local folder in it holds a model.
named_models() {
    local folder
    while read -r folder; do
        if [[ $folder != *://* ]] && ! has_version "$folder"; then
            echo "error: models.config names $folder, which holds no version that user $UID can read." >&2
            return 1
        fi
    done < <(grep -oE "base_path *: *(\"[^\"]*|'[^']*)" <<<"$1" | sed -E "s/^[^\"']*.//")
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

# The two thread flags keep a batch on the thread that took it: handing these small ops to a pool costs more than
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
    --tensorflow_intra_op_parallelism=1 \
    --tensorflow_inter_op_parallelism=-1 \
    "$@"
