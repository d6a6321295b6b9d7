/* linux.resources as writes to cgroup files. */
#include "fixture.h"

/* The writes, or "error: " and the message. */
static const char *translate(const char *members, bool hybrid, bool updating)
{
	struct oci_resources resources;
	cgroup_settings settings = { 0 };

	MUST(decode(requote(FORMAT("{%s}", members)), &oci_resources_schema, &resources));
	if (plan_resources(arena, &resources, layout_of(hybrid), updating, &settings, err) < 0)
		return FORMAT("error: %s", err->text);
	return FORMAT("[%s]", settings_text(&settings));
}

#define MEMORY " memory.limit_in_bytes="
#define TOTAL " memory.memsw.limit_in_bytes="

TEST(resources_become_files)
{
	static const struct {
		const char *asked, *v2, *v1; /* NULL: as on v2 */
	} rows[] = {
		{ "'memory':{'limit':0,'swap':0,'reservation':0,'kernel':0,'disableOOMKiller':false},"
		  "'cpu':{'shares':0,'quota':0,'period':0,'cpus':''},'blockIO':{'weight':0}",
		  "[]" },
		{ "'pids':{'limit':0}", "[]" },
		{ "'pids':{'limit':-1}", "[ pids.max=max;]" },
		{ "'pids':{'limit':20}", "[ pids.max=20;]" },
		{ "'memory':{'limit':100,'swap':0}", "[ memory.max=100;]", "[" MEMORY "100;]" },
		{ "'memory':{'limit':100,'swap':100}", "[ memory.max=100; memory.swap.max=0;]",
		  "[" MEMORY "100;" TOTAL "100;]" },
		{ "'memory':{'limit':100,'swap':130}", "memory.swap.max=30;", TOTAL "130;" },
		{ "'memory':{'limit':100,'swap':-1}", "memory.swap.max=max;", TOTAL "-1;" },
		{ "'memory':{'limit':-1}", "memory.max=max;", MEMORY "-1;" TOTAL "-1;" },
		{ "'memory':{'reservation':50}", "memory.low=50;", "soft_limit_in_bytes=50;" },
		{ "'memory':{'limit':100,'swap':99}", "error: && cannot be below" },
		{ "'memory':{'swap':99}", "error: && needs a memory limit" },
		{ "'memory':{'kernel':1}", "error: linux.resources.memory.kernel" },
		{ "'memory':{'useHierarchy':false}", "error: && useHierarchy" },
		{ "'memory':{'swappiness':0}", "error: && swappiness", "memory.swappiness=0;" },
		{ "'memory':{'swappiness':18446744073709551615}", "[]" },
		{ "'memory':{'kernelTCP':9}", "error: && kernelTCP", "tcp.limit_in_bytes=9;" },
		{ "'memory':{'disableOOMKiller':true}", "error: ", "memory.oom_control=1;" },
		{ "'cpu':{'shares':1024}", "[ cpu.weight=100;]", "[ cpu.shares=1024;]" },
		{ "'cpu':{'shares':1024,'idle':1}", "[ cpu.idle=1;]" },
		{ "'cpu':{'quota':5000}", "[ cpu.max=5000 100000;]", "[ cpu.cfs_quota_us=5000;]" },
		{ "'cpu':{'quota':-1,'period':2000}", "[ cpu.max=max 2000;]",
		  "[ cpu.cfs_period_us=2000; cpu.cfs_quota_us=-1;]" },
		{ "'cpu':{'quota':5000,'burst':9}", "; cpu.max.burst=9;]",
		  "; cpu.cfs_burst_us=9;]" },
		{ "'cpu':{'realtimeRuntime':5}", "error: ", "cpu.rt_runtime_us=5;" },
		{ "'cpu':{'cpus':'0-1','mems':'0'}", "[ cpuset.cpus=0-1; cpuset.mems=0;]" },
		{ "'blockIO':{'weight':1000}",
		  "io.bfq.weight=default 1000 or io.weight=default 10000;",
		  "[ blkio.bfq.weight=1000;]" },
		{ "'blockIO':{'weightDevice':[{'major':8,'minor':0,'weight':10}]}",
		  "io.weight=8:0 1;", "weight_device=8:0 10;" },
		{ "'blockIO':{'leafWeight':10}", "error: && leafWeight" },
		{ "'blockIO':{'throttleWriteIOPSDevice':[{'major':8,'minor':1,'rate':7}]}",
		  "[ io.max=8:1 wiops=7;]", "write_iops_device=8:1 7;" },
		{ "'blockIO':{'throttleReadBpsDevice':[{'major':8,'minor':1,'rate':0}]}",
		  "[ io.max=8:1 rbps=max;]", "read_bps_device=8:1 0;" },
		{ "'hugepageLimits':[{'pageSize':'2MB','limit':0}]", "hugetlb.2MB.max=0;" },
		{ "'rdma':{'a':{'hcaHandles':0}}", "[ rdma.max=a hca_handle=0 hca_object=max;]" },
		{ "'network':{'classID':1}", "error: linux.resources.network" },
		{ "'unified':{'io.max':'a\\nb\\n'},'pids':{'limit':1}",
		  "[ pids.max=1; io.max=a; io.max=b;]" },
		{ "'unified':{'cgroup.procs':'1'}", "error: && is not a limit" },
		{ "'unified':{'cgroup.kill':'1'}", "error: && is not a limit" },
	};

	ARRAY_EACH(row, rows) {
		CONTAINS(row->asked, translate(row->asked, false, false), row->v2);
		CONTAINS(row->asked, translate(row->asked, true, false), row->v1 ?: row->v2);
	}
}

TEST(resources_update_in_an_order_that_the_kernel_takes)
{
	CONTAINS("v1", translate("'memory':{'limit':5,'swap':7}", true, true),
		 "[" TOTAL "7;" MEMORY "5;" TOTAL "7;]");
	CONTAINS("v2", translate("'cpu':{'quota':5000,'burst':9}", false, true),
		 "[ cpu.max.burst=0; cpu.max=5000 100000; cpu.max.burst=9;]");
}

TEST(resources_pids_are_limited_after_the_launch)
{
	static const char *const configs[] = { RESOURCES("'pids':{'limit':1}"),
					       RESOURCES("'unified':{'pids.max':'1'}") };
	struct plan plan;

	ARRAY_EACH(config, configs) {
		MUST(plan_of(profile_of("oci"), config_of(*config), false, &plan));
		assert_int_equal(plan.settings.items[0].need, CGROUP_AFTER_LAUNCH);
	}
}

TEST(resources_shares_keep_their_ends_default_and_order)
{
	assert_int_equal(plan_cpu_weight(1), 1);
	assert_int_equal(plan_cpu_weight(2), 1);
	assert_int_equal(plan_cpu_weight(1024), 100);
	assert_int_equal(plan_cpu_weight(262144), 10000);
	assert_int_equal(plan_cpu_weight(UINT64_MAX), 10000);
	for (uint64_t shares = 2; shares < 262144; shares++)
		assert_true(plan_cpu_weight(shares) <= plan_cpu_weight(shares + 1));
}
