/* Things to do to files that a shell has no command for. */
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include "probe.h"

enum { CREATE = O_WRONLY | O_CREAT, FCHMODAT2 = 452 };

static const char *plain_file(const char *name)
{
	close(open(name, CREATE, 0755));
	return name;
}

/* Each call leaves a file of its own name.  The test looks at their modes from outside. */
static void try_mode(mode_t mode)
{
	struct open_how how = { .flags = CREATE, .mode = mode };

	syscall(SYS_fchmod, open("fchmod", CREATE, 0755), mode);
	syscall(SYS_fchmodat, AT_FDCWD, plain_file("fchmodat"), mode);
	syscall(FCHMODAT2, AT_FDCWD, plain_file("fchmodat2"), mode, 0);
	syscall(SYS_openat, AT_FDCWD, "openat", CREATE, mode);
	syscall(SYS_openat2, AT_FDCWD, "openat2", &how, sizeof how);
	syscall(SYS_mknodat, AT_FDCWD, "mknodat", S_IFREG | mode, 0);
#ifdef __x86_64__
	syscall(SYS_chmod, plain_file("chmod"), mode);
	syscall(SYS_creat, "creat", mode);
	syscall(SYS_open, "open", CREATE, mode);
	syscall(SYS_mknod, "mknod", S_IFREG | mode, 0);
#endif
}

int job_set_id(char **args)
{
	(void)args;
	if (mkdir("user", 0755) < 0 || mkdir("group", 0755) < 0 || chdir("user") < 0)
		return 2;
	try_mode(S_ISUID | 0755);
	if (chdir("../group") < 0)
		return 2;
	try_mode(S_ISGID | 0755);
	return 0;
}

/* The pause leaves a busy machine its cores.  EXDEV: a mount came between the two lookups. */
int job_swap(char **args)
{
	while (renameat2(AT_FDCWD, args[0], AT_FDCWD, args[1], RENAME_EXCHANGE) == 0 ||
	       errno == EXDEV)
		usleep(1);
	perror("probe: swap");
	return 2;
}
