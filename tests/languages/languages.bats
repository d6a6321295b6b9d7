# The number of CPUs and the memory that language runtimes find in a sandbox.
# shellcheck disable=SC2016,SC2034,SC2154
load ../integration/helpers

setup() {
	(($(nproc) > 1)) || skip "the host has one CPU"
	HERE=$BATS_TEST_DIRNAME/../integration TIMEOUT_S=300
	common_setup
	mkdir work
}

# with_tools [SANDBOX-OPTION...] COMMAND...: runs COMMAND in $T/work, with conda-forge's programs.
with_tools() {
	rt sandbox --ro-bind "$SBX_LANGUAGES" --bind "$T/work:/sandbox" \
		--env "PATH=$SBX_LANGUAGES/bin:$SBX_LANGUAGES/lib/dotnet:/usr/bin" "$@"
}

need_tools() {
	[[ ${SBX_LANGUAGES:-} ]] || skip "install micromamba, to get it from conda-forge"
}

@test "Java" {
	cat >work/Sizes.java <<-'EOF'
		public class Sizes {
			public static void main(String[] arguments) {
				var system = (com.sun.management.OperatingSystemMXBean)
					java.lang.management.ManagementFactory.getOperatingSystemMXBean();
				long memory = system.getTotalMemorySize();
				system.getCpuLoad();
				system.getProcessCpuLoad();
				System.out.println(Runtime.getRuntime().availableProcessors() + " " + (memory >> 20)
					+ " " + (Runtime.getRuntime().maxMemory() < memory));
			}
		}
	EOF
	javac work/Sizes.java
	prints "1 512 true" rt sandbox --ro-bind "$T/work:/work" java -cp /work Sizes
	prints "2 200 true" rt sandbox --ro-bind "$T/work:/work" --cpus 2 --memory 200m java -cp /work Sizes
}

@test "Go" {
	need_tools
	cat >work/sizes.go <<-'EOF'
		package main
		import ("os"; "runtime")
		func main() { os.Exit(10*runtime.NumCPU() + runtime.GOMAXPROCS(0)) }
	EOF
	exits 0 with_tools --cpus 2 --disk 500m --memory 1g go build sizes.go
	exits 11 with_tools ./sizes
	exits 22 with_tools --cpus 2 ./sizes
}

@test ".NET" {
	need_tools
	local version
	version=$(basename "$SBX_LANGUAGES"/lib/dotnet/shared/Microsoft.NETCore.App/*)
	cat >work/sizes.cs <<-'EOF'
		System.Console.WriteLine(System.Environment.ProcessorCount + " " +
			(System.GC.GetGCMemoryInfo().TotalAvailableMemoryBytes >> 20));
	EOF
	jq -n --arg version "$version" '{runtimeOptions: {framework: {name: "Microsoft.NETCore.App", $version},
		configProperties: {"System.Globalization.Invariant": true}}}' >work/sizes.runtimeconfig.json
	local framework=$SBX_LANGUAGES/lib/dotnet/shared/Microsoft.NETCore.App/$version
	exits 0 with_tools --env DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 \
		dotnet "$SBX_LANGUAGES"/lib/dotnet/sdk/*/Roslyn/bincore/csc.dll \
		-r:"$framework"/System.{Private.CoreLib,Runtime,Console}.dll sizes.cs

	# The heap may take three quarters of the limit.
	prints "1 384" with_tools dotnet sizes.exe
	prints "2 150" with_tools --cpus 2 --memory 200m dotnet sizes.exe
}

@test "NumPy's BLAS, and Python's process pool" {
	need_tools
	local program='
import multiprocessing, numpy, os
numpy.ones((500, 500)) @ numpy.ones((500, 500))
print(len(os.listdir("/proc/self/task")))
with multiprocessing.Pool():
    print(len(multiprocessing.active_children()))'
	prints "1 1" with_tools python -c "$program"
	prints "2 2" with_tools --cpus 2 python -c "$program"
}

@test "a recent Python that is forked keeps each program's exit status" {
	need_tools
	jq -nc '("pass", "exit(3)", "raise SystemExit(4)", "1 / 0") |
		{code_script: "import os; print(os.getpid()); \(.)", timeout_seconds: 30}' >requests
	exits 0 rt batch --ro-bind "$SBX_LANGUAGES" --env "PATH=$SBX_LANGUAGES/bin" requests
	holds 'map(.exit_code) == [0, 3, 4, 1] and all(.stdout == "3\n")' "$(jq -s . <<<"$output")"
}
