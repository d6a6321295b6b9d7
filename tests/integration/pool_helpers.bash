# Functions that send requests to `batch`.  Load helpers.bash first.
# shellcheck disable=SC2034,SC2154

# ask LANGUAGE CODE [JSON]: adds a request, with the fields of JSON too.
ask() {
	jq -nc --arg language "$1" --arg code "$2" \
		"{language: \$language, code_script: \$code, timeout_seconds: 30} + ${3:-"{}"}" >>requests
}

# answers [OPTION...]: runs the requests so far, and makes $output an array of the results.
answers() {
	exits 0 rt batch "$@" requests || return
	rm requests
	output=$(jq -s . <<<"$output")
}
