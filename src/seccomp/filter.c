#include "seccomp/filter.h"

#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

int filter_load(const struct filter *filter, struct error *err)
{
	struct sock_fprog program = { filter->length, (struct sock_filter *)filter->code };
	long result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, filter->flags, &program);

	return result < 0 ? error_sys(err, "load a seccomp filter") : (int)result;
}
