#include "doctor/tenants.h"

#include <fcntl.h>

#include "base/file.h"
#include "kernel/namespace.h"
#include "kernel/sidechannel.h"

static struct finding check_core_scheduling(void)
{
	if (!sidechannel_smt_is_active())
		return (struct finding){ .detail = "not needed: each core runs one thread" };
	if (sidechannel_has_core_scheduling())
		return (struct finding){ .detail = "a sandbox shares a core only with itself" };
	return (struct finding){ .detail = "tenants can run on two threads of one core",
				 .fix = "use a kernel with CONFIG_SCHED_CORE, or boot with nosmt" };
}

static struct finding check_speculation(void)
{
	if (sidechannel_can_limit_speculation())
		return (struct finding){ .detail = "available to a profile's tenant_controls" };
	return (struct finding){ .detail = "a process cannot turn it off",
				 .fix = SIDECHANNEL_SPECULATION_FIX };
}

static struct finding check_page_merging(void)
{
	char running[4];

	file_read_small(AT_FDCWD, "/sys/kernel/mm/ksm/run", running, sizeof running);
	return (struct finding){
		.detail = running[0] == '1' ?
				  "on for the host, and refused to hardened containers" :
				  "off for the host"
	};
}

static struct finding check_time_namespace(void)
{
	if (namespace_inode_of(0, CLONE_NEWTIME))
		return (struct finding){ .detail = "a sandbox does not see the host's uptime" };
	return (struct finding){ .detail = "this kernel has none",
				 .fix = "use a kernel with CONFIG_TIME_NS" };
}

void doctor_check_tenants(struct arena *arena, findings *out)
{
	static const struct {
		const char *name;
		struct finding (*run)(void);
	} checks[] = {
		{ "core-scheduling", check_core_scheduling },
		{ "speculation", check_speculation },
		{ "no-page-merging", check_page_merging },
		{ "time-namespace", check_time_namespace },
	};

	ARRAY_EACH(check, checks) {
		struct finding *finding = LIST_PUSH(arena, out);

		*finding = check->run();
		finding->name = check->name;
		finding->passed = !finding->fix;
	}
}
