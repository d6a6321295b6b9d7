#include "isolation/wasm_module.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "isolation/isolation.h"
#include "kernel/inroot.h"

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
