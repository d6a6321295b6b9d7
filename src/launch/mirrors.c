/* The files that point programs at the profile's mirrors, and at the broker's certificate. */
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "kernel/inroot.h"
#include "launch/internal.h"

static int write_new(const struct child *c, const struct plan_network_file *file, struct error *err)
{
	const char *name = NULL;

	AUTO_FD int dir_fd = inroot_make_parent(c->root_fd, file->path, &name, err);
	if (dir_fd < 0)
		return dir_fd;
	unlinkat(dir_fd, name, 0); /* left by an earlier run, if /dev is part of the image */
	AUTO_FD int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
	if (fd < 0 || file_write_all(fd, file->data, file->size) < 0)
		return error_sys(err, "write %s", file->path);
	return 0;
}

int mirrors_write(struct child *c, struct error *err)
{
	LIST_EACH(file, c->plan->network_files)
		if (write_new(c, file, err) < 0)
			return error_wrap(err, "the files of the network's rules");
	return 0;
}
