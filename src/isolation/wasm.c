/* The wasm level: wasmer, with no more privileges than a workload of the process level. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "isolation/isolation.h"
#include "isolation/level.h"
#include "isolation/wasm.h"
#include "kernel/inroot.h"
#include "kernel/libexec.h"
#include "protocol/runner_spec.h"

enum { BACKEND_THREADS = 32 };

static int probe(struct arena *arena, const char **found, struct error *err)
{
	*found = level_find_program(arena, "wasmer");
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
	if (egress_is_open(&jail->profile.egress))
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

static bool has_wasm_magic(const char *root, const char *path)
{
	char start[sizeof WASM_MAGIC - 1];
	struct error ignored;

	AUTO_FD int root_fd = open(root, O_PATH | O_CLOEXEC);
	AUTO_FD int fd = wasm_open_regular(root_fd, path, &ignored);
	return read(fd, start, sizeof start) == sizeof start &&
	       memcmp(start, WASM_MAGIC, sizeof start) == 0;
}

int wasm_open_regular(int root_fd, const char *path, struct error *err)
{
	char proc_path[32];
	struct stat st;

	AUTO_FD int path_fd = inroot_open(root_fd, path, O_PATH, err);
	TRY(path_fd);
	if (fstat(path_fd, &st) < 0 || !S_ISREG(st.st_mode))
		return error_set(err, EACCES, "it is not a regular file");
	snprintf(proc_path, sizeof proc_path, "/proc/self/fd/%d", path_fd);
	int fd = open(proc_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? error_sys(err, "open it") : fd;
}

bool isolation_wants_wasm(const struct oci_config *config, bool has_root)
{
	if (!config->process)
		return false;
	const char *entry = config->process->args.items[0];

	/* The value "compat-smart" is not enough: a pod's native containers carry it too. */
	LIST_EACH(annotation, config->annotations)
		if (text_equal(annotation->key, "module.wasm.image/variant") &&
		    text_equal(annotation->value, "compat"))
			return true;
	if (text_equal(strrchr(entry, '.'), ".wasm"))
		return true;

	AUTO_ARENA struct arena arena = { 0 };
	return has_root && strchr(entry, '/') &&
	       has_wasm_magic(config->root.path, path_from(&arena, config->process->cwd, entry));
}
