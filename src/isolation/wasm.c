/* The isolation level wasm: wasmer, with no more privileges than an ordinary workload. */
#include "isolation/internal.h"
#include "isolation/wasm_module.h"
#include "kernel/libexec.h"
#include "protocol/runner_spec.h"

enum { BACKEND_THREADS = 32 };

static int probe(struct arena *arena, const char **found, struct error *err)
{
	*found = level_find_program(arena, "wasmer", "");
	if (*found)
		return 0;
	return error_set(
		err, ENOENT,
		"wasmer is missing; install version 7 or later, and link it into /usr/local/bin");
}

static int add_mounts(struct jail *jail, struct error *err)
{
	const char *program = NULL;

	TRY(probe(jail->arena, &program, err));
	if (egress_allows_any(&jail->profile.egress))
		return error_set(
			err, ENOTSUP,
			"a module has no sockets; leave the allow-list out, or use the level gvisor");
	TRY(jail_bind_readonly(jail, libexec_path(jail->arena, "sbx-reopen.so"), WASM_PRELOAD,
			       err));
	return jail_bind_backend(jail, program, "wasmer", err);
}

/*
 * The bundle's seccomp filter may deny calls that the runner needs, so the runner starts without
 * it, and loads it just before it executes wasmer.
 */
static void set_privileges(struct jail *jail)
{
	jail->config.os.seccomp = NULL;
}

static void add_overhead(struct oci_resources *resources)
{
	if (resources->pids.limit.value > 0 && resources->pids.limit.value < INT32_MAX)
		resources->pids.limit.value += BACKEND_THREADS;
}

const struct level level_wasm = {
	"sbx-wasm",
	.hides_image = true,
	.can_kill_exec = true,
	.execs_in_cgroup = true,
	.probe = probe,
	.add_mounts = add_mounts,
	.set_privileges = set_privileges,
	.add_overhead = add_overhead,
};
