# Real clients trust the broker with no set-up, and package managers work under a read-only rule.
# shellcheck disable=SC2016,SC2034,SC2154
load ../egress/api

TIMEOUT_S=330 # a sandbox's default timeout comes first
CLIENTS=(--ro-bind "$BATS_TEST_DIRNAME/clients:/clients")

need_conda() {
	[[ ${SBX_TOOLCHAINS:-} ]] || skip "it needs micromamba"
	CLIENTS+=(--ro-bind "$SBX_TOOLCHAINS:/opt/tools" --env PATH=/opt/tools/bin:/usr/bin:/bin)
}

@test "Go and Node authenticate with a placeholder" {
	need_conda
	says "welcome welcome" "${SECRET[@]}" "${CLIENTS[@]}" \
		"go run /clients/get.go $URL/private/hello; node /clients/get.mjs $URL/private/hello"
}

@test "Java authenticates, keeps its own options, and still trusts the server of another host" {
	box "${SECRET[@]}" --allow second.example.test "${CLIENTS[@]}" --env JAVA_TOOL_OPTIONS=-Dmine=1 \
		"java /clients/Get.java $URL/private/hello https://second.example.test/hello"
	contains "$said" "welcome welcome*-Dmine=1"
	prints "Bearer $VALUE Bearer $PLACEHOLDER" requests .authorization
}

make_index() {
	local info=words-1.0.dist-info index=$WORLD/www/simple/words
	mkdir -p "$info" "$index"
	echo 'print("installed")' >words.py
	printf 'Metadata-Version: 2.1\nName: words\nVersion: 1.0\n' >"$info/METADATA"
	printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >"$info/WHEEL"
	: >"$info/RECORD"
	python3 -m zipfile -c "$index/words-1.0-py3-none-any.whl" words.py "$info"
	echo '<a href="words-1.0-py3-none-any.whl">words</a>' >"$index/index.html"
}

@test "pip installs under --allow-read, with a key or without, and an upload is refused" {
	make_index
	says "installed installed 403" --allow-read api.example.test "${SECRET[@]}" "
		install() { python3 -m pip install -q --disable-pip-version-check -t \$1 -i \$2 words &&
			python3 \$1/words.py; }
		install public $URL/files/simple
		install private https://agent:\$KEY@api.example.test/private/files/simple
		curl -so /dev/null -w '%{http_code}' -F content=@public/words.py $URL/files/legacy"
	denied "tcp api.example.test 443 method_not_allowed"
	equal "$(requests .method | sort -u)" GET
}

make_registry() {
	mkdir -p package "$WORLD/www/npm"
	echo '{"name": "words", "version": "1.0.0"}' >package/package.json
	echo 'console.log("installed")' >package/index.js
	tar -czf "$WORLD/www/npm/words.tgz" package
	jq --arg url "$URL/files/npm/words.tgz" '{ name, "dist-tags": { latest: .version },
		versions: { (.version): (. + { dist: { tarball: $url } }) } }' package/package.json \
		>"$WORLD/www/npm/words"
}

@test "npm installs under --allow-read, and npm publish is refused" {
	need_conda
	make_registry
	local script="export NPM_CONFIG_REGISTRY=$URL/files/npm/ NPM_CONFIG_UPDATE_NOTIFIER=false
		echo //api.example.test/files/npm/:_authToken=token >.npmrc; mkdir app; cd app
		echo '{\"name\": \"stolen\", \"version\": \"1.0.0\"}' >package.json
		npm install --silent words && node -e 'require(\"words\")'
		npm publish 2>&1 | grep -Eo -m1 'E403|^\+ stolen'"
	says "installed E403" --allow-read api.example.test "${CLIENTS[@]}" "$script"
	denied "tcp api.example.test 443 method_not_allowed"
	equal "$(requests .method | sort -u)" GET

	says "installed + stolen" --allow api.example.test --allow-read second.example.test \
		"${CLIENTS[@]}" --ro-bind "$SSL_CERT_FILE:/root.pem" "export NODE_EXTRA_CA_CERTS=/root.pem; $script"
}

@test "apt downloads under --allow-read" {
	says welcome --allow-read api.example.test \
		"/usr/lib/apt/apt-helper download-file $URL/hello answer &>/dev/null; cat answer"
}
