/* Each rule of hardening. */
#include "fixture.h"

#define CAPS \
	PROCESS("'capabilities':{'bounding':['CAP_SYS_ADMIN','CAP_CHOWN'],'ambient':['cap_kill']}")
#define FILES(soft, hard) \
	PROCESS("'rlimits':[{'type':'RLIMIT_NOFILE','soft':" #soft ",'hard':" #hard "}]")
#define JOINS(type, path) LINUX("'namespaces':[{'type':'" type "','path':'" path "'}]")
#define CAPPED "'max_limits':{'memory':'1g','cpus':2,'pids':1000,'files':5000}"

struct rule {
	const char *profile, *asked;
	const char
		*wanted; /* in the hardened config, which "<field: rule>" follows for each change */
};

static void check_rules(const struct rule *rules, size_t count)
{
	for (const struct rule *rule = rules; rule < rules + count; rule++) {
		struct oci_config *config = config_of(rule->asked);
		struct hardener h;

		CHECK(harden(profile_of(rule->profile), config, &h) == 0, "%s: %s", rule->asked,
		      err->text);
		const char *text = encode(&oci_config_schema, config);
		LIST_EACH(change, h.changes)
			text = FORMAT("%s<%s: %s>", text, change->field, change->rule);
		CONTAINS(rule->asked, text, rule->wanted);
	}
}

TEST(harden_process_rules)
{
	static const struct rule rules[] = {
		{ "strict", "", "'noNewPrivileges':true && <process.noNewPrivileges" },
		{ "strict", CAPS, "'capabilities':{} && <process.capabilities: no capabilities>" },
		{ "build", CAPS, "'capabilities':{'bounding':['CAP_CHOWN']}" },
		{ "strict", PROCESS("'scheduler':{'policy':'SCHED_FIFO'}"),
		  "!SCHED_ && <process.sch" },
		{ "strict", PROCESS("'scheduler':{'policy':'SCHED_OTHER','nice':-1}"), "!SCHED_" },
		{ "strict", PROCESS("'scheduler':{'policy':'SCHED_BATCH','nice':5}"), "'nice':5" },
		{ "strict", PROCESS("'ioPriority':{'class':'IOPRIO_CLASS_RT'}"), "!IOPRIO" },
		{ "strict", PROCESS("'ioPriority':{'class':'IOPRIO_CLASS_IDLE'}"), "CLASS_IDLE" },
		{ "strict", PROCESS("'oomScoreAdj':-998"), "'oomScoreAdj':0 && <process.oomScore" },
		{ "strict", PROCESS("'oomScoreAdj':500"), "'oomScoreAdj':500" },
		{ "strict", PROCESS("'rlimits':[{'type':'RLIMIT_RTPRIO','soft':9,'hard':9}]"),
		  "'RLIMIT_RTPRIO','hard':0,'soft':0" },
		{ "strict", "", "'RLIMIT_NOFILE','hard':4096,'soft':4096" },
		{ "strict", FILES(700, 9000),
		  "'hard':9000,'soft':700 && !<process.rlimits[RLIMIT_NOFILE]" },
		{ CAPPED, FILES(700, 9000),
		  "'hard':5000,'soft':700 && <process.rlimits[RLIMIT_NOFILE]" },
		{ CAPPED, FILES(0, 0), "'hard':0,'soft':0" },
		{ "'limits':{'files':1000000}", "", "'hard':20000" },
	};

	check_rules(rules, COUNT_OF(rules));
}

TEST(harden_namespace_and_device_rules)
{
	static const struct rule rules[] = {
		{ "strict", "",
		  "{'type':'mount'} && {'type':'pid'} && {'type':'ipc'} && {'type':'uts'} && "
		  "{'type':'network'} && {'type':'cgroup'}" },
		{ "strict", JOINS("pid", "/ns/host"), "{'type':'pid'} && <linux.namespaces[pid]" },
		{ "strict", JOINS("ipc", "/ns/pod"), "{'type':'ipc','path':'/ns/pod'}" },
		{ "strict", JOINS("mount", "/ns/pod"), "{'type':'mount'}" },
		{ "strict", JOINS("network", "/ns/pod"), "{'type':'network'} && loopback only>" },
		{ "strict", JOINS("network", "/ns/sealed"), "'path':'/ns/sealed'" },
		{ "'network':'engine'", JOINS("network", "/ns/pod"), "'path':'/ns/pod'" },
		{ "'network':'engine'", JOINS("network", "/ns/host"), "{'type':'network'}" },
		{ "'extends':'oci','network':'none'", "", "[{'type':'network'}]" },
		{ "strict", LINUX("'netDevices':{'eth0':{}}"), "!eth0 && <linux.netDevices" },
		{ "strict",
		  LINUX("'devices':[{'path':'/dev/null','type':'b','major':1,'minor':3},"
			"{'path':'/z','type':'c','major':1,'minor':5},{'path':'/p','type':'p'}]"),
		  "!/dev/null && '/z' && '/p' && <linux.devices" },
		{ "strict", RESOURCES("'devices':[{'allow':true}]"),
		  "!'allow' && <linux.resources.dev" },
		{ "strict", RESOURCES("'devices':[{'allow':true,'type':'c','major':5}]"),
		  "!'allow' && <linux.resources.devices" },
		{ "strict", LINUX("'maskedPaths':['/mine']"),
		  "['/mine', && /proc/kcore && /proc/kallsyms && /proc/modules && /proc/cmdline && "
		  "/proc/slabinfo && /proc/diskstats && /dmi && /hwmon && /proc/sysrq-trigger && "
		  "'/proc/sys' && !cpuinfo && !meminfo" },
		{ "strict", LINUX("'rootfsPropagation':'rshared'"),
		  "'rootfsPropagation':'rslave'" },
		{ "strict",
		  LINUX("'seccomp':{'defaultAction':'SCMP_ACT_LOG','flags':"
			"['SECCOMP_FILTER_FLAG_SPEC_ALLOW','SECCOMP_FILTER_FLAG_LOG']}"),
		  "'flags':['SECCOMP_FILTER_FLAG_LOG']" },
	};

	check_rules(rules, COUNT_OF(rules));
}

TEST(harden_mount_rules)
{
	static const struct rule rules[] = {
		{ "strict", "", "{'destination':'/dev','type':'tmpfs'" },
		{ "strict", BIND("/dev/kvm", "/dev", ""), "{'destination':'/dev','type':'tmpfs'" },
		{ "strict", MOUNT("proc", "/proc/", "'nosuid'"), "['nosuid','ro']" },
		{ "'allow':['ptrace']", MOUNT("proc", "/proc", "'nosuid'"), "['nosuid']" },
		{ "strict", MOUNT("sysfs", "/sys", "'ro','rw'"), "['ro','rw','ro']" },
		{ "strict", MOUNT("sysfs", "/sys", "'ro','nodev,rw'"), "'nodev,rw','ro']" },
		{ "strict", MOUNT("sysfs", "/sys", "'ro','r\\'w\\''"), ",'ro']" },
		{ "strict", MOUNT("cgroup", "/c", "'ro','nodev'"),
		  "['ro','nodev'] && !<mounts[/c]" },
		{ "strict", BIND("/sys/kernel", "/k", "'ro'"), "['ro','rro']" },
		{ "strict", BIND("/mnt/cgroup", "/c", ""), "['rro']" },
		{ "strict", BIND("/sys", "/sys", "'rbind'"), "'type':'sysfs' && !rbind" },
		{ "strict", BIND("/proc", "/proc", ""), "'type':'proc' && 'ro'] && !bind" },
		{ "strict", BIND("/dev/shm", "/dev/shm", ""), "'/dev/shm','type':'tmpfs'" },
		{ "strict", BIND("/dev/mqueue", "/dev/mqueue", ""), "'type':'mqueue'" },
		{ "strict", BIND("/dev/kvm", "/k", ""), "!kvm && <mounts[/k]: standard devices" },
		{ "strict", BIND("/dev/ram3", "/k", ""), "!ram3" },
		{ "strict", BIND("/dev/null", "/k", ""), "'source':'/dev/null'" },
		{ "strict", BIND("/link/srv", "/k", ""), "'source':'/srv'" },
		{ "strict", BIND("/run/app.sock", "/k", ""), "app.sock" },
		{ "strict", BIND("/var/state/sbx2", "/k", ""), "sbx2" },
	};

	check_rules(rules, COUNT_OF(rules));
}

TEST(harden_limit_rules)
{
	static const struct rule rules[] = {
		{ "strict", "",
		  "'limit':536870912,'swap':536870912 && 'quota':100000,'period':100000 && "
		  "'pids':{'limit':512} && <linux.resources.pids.limit: limits fill in" },
		{ "strict", RESOURCES("'memory':{'limit':-1,'swap':-1},'pids':{'limit':-1}"),
		  "'limit':536870912,'swap':536870912 && 'pids':{'limit':512}" },
		{ "strict", RESOURCES("'memory':{'limit':2000000000,'swap':3000000000}"),
		  "'limit':2000000000,'swap':3000000000 && !<linux.resources.memory" },
		{ "strict", RESOURCES("'memory':{'swap':3000000000}"),
		  "'swap':536870912 && <linux.resources.memory.swap" },
		{ CAPPED, RESOURCES("'memory':{'limit':2000000000,'swap':3000000000}"),
		  "'limit':1073741824,'swap':1073741824 && memory.limit: max_limits cap" },
		{ CAPPED, RESOURCES("'memory':{'limit':1000000000,'swap':3000000000}"),
		  "'limit':1000000000,'swap':1073741824" },
		{ CAPPED, RESOURCES("'cpu':{'quota':30000,'period':10000,'burst':900000}"),
		  "'quota':200000,'burst':200000,'period':100000" },
		{ CAPPED, RESOURCES("'cpu':{'quota':15000,'period':10000}"), "'quota':15000," },
		{ CAPPED, RESOURCES("'cpu':{'quota':9223372036854775807}"), "'quota':200000," },
		{ CAPPED,
		  RESOURCES("'unified':{'memory.max':'8G','memory.swap.max':'max','pids.max':'max',"
			    "'cpu.max':'9000 1000','memory.high':'1'}"),
		  "'unified':{'memory.high':'1'} && 'limit':1073741824,'swap':1073741824 && "
		  "'quota':200000 && 'pids':{'limit':512}" },
		{ "'limits':{'memory':'none','cpus':'none','pids':'none'}", "", "!resources" },
		{ "strict", RESOURCES("'memory':{'disableOOMKiller':true}"), "Killer':false" },
		{ "strict", RESOURCES("'cpu':{'realtimeRuntime':-1}"), "!'realtimeRuntime'" },
	};

	check_rules(rules, COUNT_OF(rules));
}

TEST(harden_refuses_what_it_cannot_leave_out)
{
	static const char *const rows[][2] = {
		{ "'root':{'path':'/'}", "root.path: / is the host" },
		{ BIND("/", "/h", ""), "mounts[0]: / is the host && profile 'strict'" },
		{ BIND("/link/mnt/host", "/h", "'ro'"), "s root" },
		{ BIND("/proc", "/h", ""), "s /proc" },
		{ BIND("/proc/1", "/h", ""), "s /proc" },
		{ BIND("/dev", "/dev", ""), "s /dev" },
		{ BIND("/dev/pts", "/h", ""), "s /dev" },
		{ BIND("/home/a/docker.sock", "/h", ""), "s socket" },
		{ BIND("/link/run", "/h", ""), "socket is kept" },
		{ BIND("/run/user/1000/podman", "/h", ""), "socket is kept" },
		{ BIND("/var/state/sbx/a", "/h", ""), "own state" },
		{ BIND("/var", "/h", ""), "own state" },
		{ MOUNT("proc", "/h", ""), "allows proc only on /proc" },
		{ MOUNT("sysfs", "/sys/../h", ""), "allows sysfs only on /sys" },
		{ MOUNT("devtmpfs", "/dev", ""), "type 'devtmpfs'" },
		{ MOUNT("tmpfs", "/proc", "'remount'"), "refuses 'remount'" },
	};
	struct hardener h;

	ARRAY_EACH(row, rows) {
		CHECK(harden(profile_of("strict"), config_of((*row)[0]), &h) == -EPERM,
		      "%s was accepted", (*row)[0]);
		CONTAINS((*row)[0], err->text, (*row)[1]);
		MUST(harden(profile_of("oci"), config_of((*row)[0]), &h));
	}
}
