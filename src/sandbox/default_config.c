#include "sandbox/default_config.h"

#include <linux/sched.h>
#include <unistd.h>

static const struct {
	const char *type, *destination, *options;
} mounts[] = {
	{ "proc", "/proc", "nosuid,noexec,nodev" },
	{ "tmpfs", "/dev", "nosuid,noexec,mode=755,size=65536k" },
	{ "devpts", "/dev/pts", "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620" },
	{ "tmpfs", "/dev/shm", "nosuid,noexec,nodev,mode=1777,size=65536k" },
	{ "mqueue", "/dev/mqueue", "nosuid,noexec,nodev" },
	{ "sysfs", "/sys", "nosuid,noexec,nodev,ro" },
	{ "cgroup", "/sys/fs/cgroup", "nosuid,noexec,nodev,ro" },
};

static const uint32_t namespaces[] = {
	CLONE_NEWPID, CLONE_NEWNET, CLONE_NEWIPC, CLONE_NEWUTS, CLONE_NEWNS, CLONE_NEWCGROUP,
};

void default_config(struct arena *arena, struct oci_config *config)
{
	struct oci_process *process = ARENA_NEW(arena, struct oci_process);

	*process = (struct oci_process){
		.terminal = true,
		.cwd = "/",
		.capabilities = ARENA_NEW(arena, struct oci_capabilities), /* every set is empty */
		.no_new_privileges = true,
	};
	*LIST_PUSH(arena, &process->args) = "sh";
	*LIST_PUSH(arena, &process->env) =
		"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

	*config = (struct oci_config){
		.version = OCI_VERSION,
		.root = { "rootfs", .readonly = true },
		.process = process,
		.hostname = "sandbox",
	};
	ARRAY_EACH(mount, mounts)
		*LIST_PUSH(arena, &config->mounts) =
			oci_mount_make(arena, mount->type, mount->type /* source */,
				       mount->destination, mount->options);
	ARRAY_EACH(type, namespaces)
		LIST_PUSH(arena, &config->os.namespaces)->type = *type;
}

void default_config_make_rootless(struct arena *arena, struct oci_config *config)
{
	const struct oci_user *user = &config->process->user;

	LIST_PUSH(arena, &config->os.namespaces)->type = CLONE_NEWUSER;
	*LIST_PUSH(arena, &config->os.uid_mappings) =
		(struct oci_id_mapping){ user->uid, geteuid(), 1 };
	*LIST_PUSH(arena, &config->os.gid_mappings) =
		(struct oci_id_mapping){ user->gid, getegid(), 1 };
}
