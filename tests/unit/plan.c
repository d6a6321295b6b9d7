/* From a config to a plan, but for the resources. */
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "fixture.h"

enum { RO = MOUNT_ATTR_RDONLY, NODEV = MOUNT_ATTR_NODEV, ATIME = MOUNT_ATTR__ATIME };

#define NAMESPACES \
	"'namespaces':[{'type':'network'},{'type':'ipc'},{'type':'uts','path':'/ns/pod'}]"
#define SYSCTL(key) LINUX(NAMESPACES ",'sysctl':{'" key "':'1'}")
#define IDS "[{'containerID':0,'hostID':1000,'size':1},{'containerID':1,'hostID':5000,'size':9}]"

static struct plan *planned(const char *profile, const char *members)
{
	struct plan *plan = ARENA_NEW(arena, struct plan);

	CHECK(plan_of(profile_of(profile), config_of(members), false, plan) == 0, "%s: %s", members,
	      err->text);
	return plan;
}

static const char *joined(string_list list)
{
	return text_join(arena, list.items, list.count, " ");
}

static struct plan_mount with_options(const char *word)
{
	struct plan_mount mount = { 0 };

	plan_mount_options(arena, &(string_list){ &word, 1 }, &mount);
	return mount;
}

TEST(plan_mount_options_later_word_wins)
{
	static const struct {
		const char *options, *data;
		struct mount_attrs top, tree;
		uint32_t propagation;
	} rows[] = {
		{ "nosuid,nodev,noexec", "", { MOUNT_INERT } },
		{ "rw,ro", "", { RO } },
		{ "ro,rw", "", { 0, RO } },
		{ "rro", "", { RO }, { RO } },
		{ "rro,rw", "", { 0, RO }, { RO } },
		{ "nodev,rdev", "", { 0, NODEV }, { 0, NODEV } },
		{ "nosymfollow", "", { MOUNT_ATTR_NOSYMFOLLOW } },
		{ "noatime,strictatime", "", { MOUNT_ATTR_STRICTATIME, ATIME } },
		{ "noatime,atime", "", { MOUNT_ATTR_RELATIME, ATIME } },
		{ "noatime,norelatime,nostrictatime", "", { MOUNT_ATTR_NOATIME, ATIME } },
		{ "strictatime,atime", "", { MOUNT_ATTR_STRICTATIME, ATIME } },
		{ "noatime,relatime", "", { MOUNT_ATTR_RELATIME, ATIME } },
		{ "rnoatime", "", { MOUNT_ATTR_NOATIME, ATIME }, { MOUNT_ATTR_NOATIME, ATIME } },
		{ "shared,rslave", "", .propagation = MS_SLAVE | MS_REC },
		{ "defaults,,x-systemd.a,silent", "" },
		{ "size=1m,ro,sync,mode=755", "size=1m sync mode=755", { RO } },
		{ "context=\"s0:c1,ro\",uid=1", "context=s0:c1,ro uid=1" },
	};

	ARRAY_EACH(row, rows) {
		struct plan_mount got = with_options(row->options);

		CHECK(got.attrs.set == row->top.set && got.attrs.clear == row->top.clear &&
			      got.tree_attrs.set == row->tree.set &&
			      got.tree_attrs.clear == row->tree.clear &&
			      got.propagation == row->propagation &&
			      text_equal(joined(got.data), row->data),
		      "%s", row->options);
	}
}

TEST(plan_knows_every_mount_option_of_the_specification)
{
	char *rest = FORMAT(
		"async atime bind defaults dev diratime dirsync exec idmap iversion lazytime loud mand "
		"noatime nodev nodiratime noexec noiversion nolazytime nomand norelatime nostrictatime "
		"nosuid nosymfollow private ratime rbind rdev rdiratime relatime remount rexec ridmap "
		"rnoatime rnodiratime rnoexec rnorelatime rnostrictatime rnosuid rnosymfollow ro "
		"rprivate rrelatime rro rrw rshared rslave rstrictatime rsuid rsymfollow runbindable rw "
		"shared silent slave strictatime suid symfollow sync tmpcopyup unbindable");
	string_list names = { 0 };

	plan_mount_option_names(arena, &names);
	const char *advertised = text_join(arena, names.items, names.count, " ");
	for (const char *word; (word = strsep(&rest, " "));) {
		struct plan_mount bind = { .kind = PLAN_BIND };

		plan_mount_options(arena, &(string_list){ &word, 1 }, &bind);
		CHECK(text_has_word(advertised, word) && !bind.data.count, "%s", word);
	}
}

TEST(plan_mounts_by_kind)
{
	const struct plan_mount *mount =
		planned("oci", MOUNT("tmpfs", "a/../b/", "'ro'"))->rootfs.mounts.items;
	assert_string_equal(mount->destination, "/b");
	assert_true(mount->readonly_after_setup && mount->inherit_mode && !(mount->attrs.set & RO));
	assert_false(planned("oci", MOUNT("tmpfs", "/a", "'mode=700'"))
			     ->rootfs.mounts.items->inherit_mode);

	mount = planned("oci", MOUNT("sysfs", "/sys", "'ro'"))->rootfs.mounts.items;
	assert_true(mount->attrs.set & RO && !mount->data.count);
	mount = planned("oci", MOUNT("ext4", "/a", "'ro'") "," LINUX("'mountLabel':'l'"))
			->rootfs.mounts.items;
	assert_string_equal(joined(mount->data), "ro context=l");

	mount = planned("oci", BIND("/srv", "/a", "'rbind','ro','dev'"))->rootfs.mounts.items;
	assert_true(mount->recursive && !mount->tree_attrs.set && mount->attrs.clear == NODEV);
	mount = planned("strict", BIND("/srv", "/a", "'rbind','ro','dev'"))->rootfs.mounts.items;
	assert_true(mount->tree_attrs.set & RO && !mount->attrs.clear);
	mount = planned("oci", BIND("/sys", "/sys", "'rbind','ro'"))->rootfs.mounts.items;
	assert_true(mount->tree_attrs.set & RO);
}

TEST(plan_namespaces_and_their_settings)
{
	static const char *const sysctls[][2] = {
		{ SYSCTL("net.ipv4.conf.eth0/1.rp_filter"), "sys/net/ipv4/conf/eth0.1/rp_filter" },
		{ SYSCTL("net/ipv4/conf/eth0.1/rp_filter"), "sys/net/ipv4/conf/eth0.1/rp_filter" },
		{ SYSCTL("kernel.shmmax"), "sys/kernel/shmmax" },
		{ SYSCTL("fs.mqueue.msg_max"), "sys/fs/mqueue/msg_max" },
		{ SYSCTL("kernel.domainname"), "sys/kernel/domainname" },
	};

	ARRAY_EACH(row, sysctls)
		assert_string_equal(planned("oci", (*row)[0])->sysctls.items[0].key, (*row)[1]);

	const struct plan *plan = planned(
		"oci", LINUX("'namespaces':[{'type':'user'},{'type':'time'},{'type':'pid','path':"
			     "'/ns/pod'},{'type':'ipc','path':'/ns/host'}],'uidMappings':" IDS
			     ",'gidMappings':" IDS ",'timeOffsets':{'boottime':{'secs':-5}}"));
	assert_int_equal(plan->created, CLONE_NEWUSER | CLONE_NEWTIME);
	assert_int_equal(plan->joined, CLONE_NEWPID);
	assert_string_equal(plan->map.uids, "0 1000 1\n1 5000 9\n");
	assert_string_equal(plan->time_offsets, "boottime -5 0\n");
	assert_false(plan->rootfs.pivot);
}

TEST(plan_refuses_what_it_cannot_honour)
{
	static const char *const rows[][2] = {
		{ "'process':null", "no 'process'" },
		{ "'vm':{}", "vm: " },
		{ LINUX("'intelRdt':{}"), "intelRdt is not supported" },
		{ LINUX("'cgroupsPath':'a/../../b'"), "cgroupsPath" },
		{ LINUX("'cgroupsPath':'/./'"), "cgroupsPath" },
		{ "'hostname':'a'", "hostname would change the host; add a 'uts'" },
		{ "'domainname':'a'," LINUX("'namespaces':[{'type':'uts','path':'/ns/host'}]"),
		  "would change the host" },
		{ LINUX("'sysctl':{'net.core.somaxconn':'1'}"), "add a 'network'" },
		{ SYSCTL("user.max_user_namespaces"), "add a 'user'" },
		{ SYSCTL("kernel.core_pattern"), "belongs to no namespace" },
		{ SYSCTL("net/../kernel/core_pattern"), "belongs to no namespace" },
		{ SYSCTL("net.//.kernel.core_pattern"), "belongs to no namespace" },
		{ LINUX("'uidMappings':" IDS), "need a 'user' entry" },
		{ LINUX("'namespaces':[{'type':'user'}],'uidMappings':" IDS), "and gidMappings" },
		{ LINUX("'timeOffsets':{'boottime':{}}"), "needs a 'time' entry" },
		{ LINUX("'netDevices':{'eth0':{}}"), "would change the host" },
		{ LINUX(NAMESPACES ",'netDevices':{'0123456789abcdef':{}}"), "1 to 15 bytes" },
		{ LINUX("'memoryPolicy':{'mode':'MPOL_BIND','nodes':'a'}"),
		  "memoryPolicy.nodes: " },
		{ BIND("/srv", "/a", "'readonly'"), "mounts[/a]: && the option 'readonly'" },
		{ BIND("/srv", "/a", "'tmpcopyup'"), "only a tmpfs" },
		{ BIND("/srv", "/a", "'idmap'"), "needs uidMappings" },
		{ MOUNT("tmpfs", "/a", "'idmap'"), "only a bind mount" },
		{ LINUX("'seccomp':{'defaultAction':'SCMP_ACT_NOTIFY'}"), "needs a listenerPath" },
		{ LINUX("'seccomp':{'defaultAction':'SCMP_ACT_NOTIFY','listenerPath':'/a'}"),
		  "allow sendmsg" },
	};
	struct plan plan;

	ARRAY_EACH(row, rows) {
		CHECK(plan_of(profile_of("oci"), config_of((*row)[0]), false, &plan) < 0,
		      "%s was accepted", (*row)[0]);
		CONTAINS((*row)[0], err->text, (*row)[1]);
	}
}

/* As cgroup/devices.h specifies it: the last matching rule decides, and the default is no. */
static bool may(const struct plan *plan, int access, int type, int major, int minor)
{
	bool allowed = false;

	LIST_EACH(rule, plan->device_rules)
		if (rule->access & access && (rule->type == DEVICE_ANY || rule->type == type) &&
		    (rule->major == DEVICE_ANY || rule->major == major) &&
		    (rule->minor == DEVICE_ANY || rule->minor == minor))
			allowed = rule->allow;
	return allowed;
}

TEST(plan_device_rules)
{
	const struct plan *plan = planned(
		"oci", RESOURCES("'devices':[{'allow':false},"
				 "{'allow':true,'type':'b','major':8,'minor':-1,'access':'rw'},"
				 "{'allow':false,'type':'b','major':8,'minor':0,'access':'w'}]"));

	assert_true(plan->filter_devices);
	assert_true(may(plan, DEVICE_READ, DEVICE_BLOCK, 8, 0));
	assert_true(may(plan, DEVICE_WRITE, DEVICE_BLOCK, 8, 1));
	assert_false(may(plan, DEVICE_WRITE, DEVICE_BLOCK, 8, 0));
	assert_false(may(plan, DEVICE_READ, DEVICE_CHAR, 8, 0));
	assert_true(may(plan, DEVICE_WRITE, DEVICE_CHAR, 1, 3));
	assert_true(may(plan, DEVICE_MKNOD, DEVICE_BLOCK, 7, 0));

	plan = planned("strict", "");
	assert_true(may(plan, DEVICE_WRITE, DEVICE_CHAR, 136, 9));
	assert_false(may(plan, DEVICE_ALL_ACCESS, DEVICE_BLOCK, 1, 3));
	assert_false(may(plan, DEVICE_ALL_ACCESS, DEVICE_CHAR, 1, 1));
}

TEST(plan_device_nodes)
{
	const struct plan *plan = planned(
		"oci",
		LINUX("'devices':[{'path':'/dev/ptmx','type':'c','major':5,'minor':2},"
		      "{'path':'/dev//null','type':'c','major':1,'minor':3,'fileMode':11648}]"));

	assert_int_equal(plan->rootfs.devices.count, 6);
	assert_int_equal(plan->rootfs.devices.items[0].mode, S_IFCHR | 0600);
	assert_int_equal(plan->rootfs.devices.items[0].number, makedev(1, 3));

	plan = planned("oci", BIND("/dev", "/dev", "'rbind'"));
	assert_false(plan->rootfs.devices.count || plan->rootfs.dev_links);
}

TEST(plan_process_environment_and_capabilities)
{
	const struct plan *plan = planned(
		"oci", PROCESS("'env':['A=1','AB=2','A=3','B=a=b','A=4'],'capabilities':{"
			       "'bounding':['CAP_KILL','CAP_SYS_RESOURCE','CAP_NEW','0'],"
			       "'permitted':['CAP_KILL'],'effective':['CAP_KILL','CAP_CHOWN'],"
			       "'ambient':['CAP_KILL']}"));
	const struct creds *creds = &plan->process.creds;

	assert_string_equal(joined(plan->process.env), "AB=2 B=a=b A=4");
	assert_int_equal(creds->bounding, CAP_BIT(CAP_KILL));
	assert_int_equal(creds->effective, CAP_BIT(CAP_KILL));
	assert_int_equal(creds->inheritable | creds->ambient, 0);
	CONTAINS(
		"warnings", joined(plan->warnings),
		"bounding: cannot grant CAP_SYS_RESOURCE CAP_NEW 0 && ambient: cannot grant CAP_KILL");
}

TEST(plan_loads_our_filter_last_unless_the_bundles_would_stop_it)
{
	const struct plan *plan = planned("'allow':['ptrace']",
					  LINUX("'seccomp':{'defaultAction':'SCMP_ACT_ALLOW'}"));
	assert_ptr_equal(plan->process.filters[1].code, filter_builtin[FILTER_PTRACE].code);

	plan = planned("strict", LINUX("'seccomp':{'defaultAction':'SCMP_ACT_ERRNO'}"));
	assert_ptr_equal(plan->process.filters[0].code, filter_builtin[0].code);

	plan = planned("oci", "");
	assert_false(plan->process.filters[0].length || plan->process.filters[1].length);
}
