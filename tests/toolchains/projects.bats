# Real toolchains build and run the projects in projects/, offline and under the default limits.
# Each project counts the words of one sentence.
# shellcheck disable=SC2034,SC2154
load ../integration/helpers

HERE=$BATS_TEST_DIRNAME/../integration
TIMEOUT_S=330 # a sandbox's default timeout comes first

# builds PROJECT SCRIPT [OPTION...]: runs SCRIPT in a copy of the project.  The last line that it
# prints must be the count, and it must have met no limit and no reported refusal.
builds() {
	cp -r "$BATS_TEST_DIRNAME/projects/$1" "$T/project"
	exits 0 rt sandbox --json --ro-bind "$T/project:/project" "${@:3}" -- \
		sh -ec "cp -r /project project; cd project; $2"
	holds '.verdict == "exited" and .exit_code == 0 and .denied == [] and .limits_hit == []
		and (.stdout | endswith("6 words\n"))'
}

# Does the same with the tools from conda-forge.
builds_with_conda() {
	[[ ${SBX_TOOLCHAINS:-} ]] || skip "it needs micromamba"
	builds "$1" "$2" --ro-bind "$SBX_TOOLCHAINS:/opt/tools" --env PATH=/opt/tools/bin:/usr/bin:/bin "${@:3}"
}

@test "gcc and make: a static library, and a program with OpenMP" {
	builds gcc 'make -j; ./count to be or not to be'
}

@test "Maven: compiles, runs a JUnit test and packs a jar" {
	builds maven 'mvn --batch-mode --offline -Dmaven.repo.local=/usr/share/maven-repo package
		test -s target/surefire-reports/example.CountTest.txt
		java -cp target/count-1.0.jar example.Count to be or not to be'
}

@test "Go: a program that asks its own TCP server" {
	builds_with_conda go 'go build; ./count to be or not to be'
}

@test "cargo: a crate with a dependency, a build script and a test" {
	builds cargo 'cargo test --offline; cargo run --offline -- to be or not to be'
}

@test "npm: packs and installs a dependency, tests, and asks its own HTTP server" {
	builds_with_conda npm 'npm pack ./words; npm install --offline ./words-1.0.0.tgz; npm test
		npm start --silent -- to be or not to be'
}

@test "Python: a virtualenv, a package that pip builds, numpy and a pool of processes" {
	builds python 'python3 -m venv --system-site-packages ../env
		../env/bin/pip install --no-index --no-build-isolation .
		../env/bin/count to be or not to be'
}
