/* Plans the container's device nodes, and the rules of its cgroup device filter. */
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/internal.h"
#include "policy/devices.h"

enum { PTMX_MAJOR = 5, PTMX_MINOR = 2, PTS_MAJOR = 136 };

static const struct plan_mount *last_mount_on(const struct plan_rootfs *rootfs, const char *path)
{
	const struct plan_mount *found = NULL;

	LIST_EACH(mount, rootfs->mounts)
		if (mount->kind != PLAN_REMOUNT && text_equal(mount->destination, path))
			found = mount;
	return found;
}

static bool is_path_taken(const struct plan_rootfs *rootfs, const char *path)
{
	LIST_EACH(device, rootfs->devices)
		if (text_equal(device->path, path))
			return true;
	return last_mount_on(rootfs, path);
}

static void plan_nodes(const struct planner *p)
{
	static const mode_t types[] = { [OCI_DEVICE_CHAR] = S_IFCHR,
					[OCI_DEVICE_BLOCK] = S_IFBLK,
					[OCI_DEVICE_FIFO] = S_IFIFO };
	struct plan_rootfs *rootfs = &p->plan->rootfs;

	/* A /dev that is bound from the host has the standard nodes and links already. */
	const struct plan_mount *dev = last_mount_on(rootfs, "/dev");
	rootfs->dev_links = !dev || dev->kind != PLAN_BIND;

	LIST_EACH(asked, p->config->os.devices) {
		const char *path = path_clean(p->arena, asked->path);
		mode_t mode = asked->file_mode.set ? asked->file_mode.value & ACCESSPERMS : 0666;

		if (text_equal(path, "/dev/ptmx"))
			continue; /* always a symbolic link into the container's devpts */
		*LIST_PUSH(p->arena, &rootfs->devices) = (struct plan_device){
			.path = path,
			.mode = types[asked->type] | mode,
			.number = asked->type == OCI_DEVICE_FIFO ?
					  0 :
					  makedev(asked->major, asked->minor),
			.uid = asked->uid,
			.gid = asked->gid,
		};
	}
	ARRAY_EACH(standard, standard_devices)
		if (rootfs->dev_links && !is_path_taken(rootfs, standard->path))
			*LIST_PUSH(p->arena, &rootfs->devices) = (struct plan_device){
				.path = standard->path,
				.mode = S_IFCHR | 0666,
				.number = makedev(standard->major, standard->minor),
			};
}

static struct device_rule translate_rule(const struct oci_device_rule *asked)
{
	static const int32_t types[] = { [OCI_DEVICE_ALL] = DEVICE_ANY,
					 [OCI_DEVICE_CHAR] = DEVICE_CHAR,
					 [OCI_DEVICE_BLOCK] = DEVICE_BLOCK };
	const char *access = asked->access ?: "rwm";

	return (struct device_rule){
		.allow = asked->allow,
		.type = types[asked->type],
		.major = asked->major.set ? (int32_t)asked->major.value : DEVICE_ANY,
		.minor = asked->minor.set ? (int32_t)asked->minor.value : DEVICE_ANY,
		.access = (strchr(access, 'r') ? DEVICE_READ : 0) |
			  (strchr(access, 'w') ? DEVICE_WRITE : 0) |
			  (strchr(access, 'm') ? DEVICE_MKNOD : 0),
	};
}

static void add_allow_rule(const struct planner *p, int32_t type, uint32_t major, uint32_t minor,
			   int32_t access)
{
	*LIST_PUSH(p->arena, &p->plan->device_rules) =
		(struct device_rule){ true, type, (int32_t)major, (int32_t)minor, access };
}

int plan_devices(const struct planner *p, struct error *err)
{
	const struct oci_resources *resources = &p->config->os.resources;
	const uint32_t any = (uint32_t)DEVICE_ANY;

	if (resources->devices.count > DEVICE_MAX_RULES)
		return error_set(err, E2BIG, "linux.resources.devices: more than %d rules",
				 DEVICE_MAX_RULES);
	plan_nodes(p);

	/* Only root can load a device filter.  Without one, the nodes' permissions apply. */
	p->plan->filter_devices = !p->host->rootless;
	LIST_EACH(asked, resources->devices)
		*LIST_PUSH(p->arena, &p->plan->device_rules) = translate_rule(asked);

	/*
	 * The last rule that matches decides, so the rules below override the config's.  Under
	 * runc, a container may create any node, even one that it cannot open.  A hardened one may
	 * not.
	 */
	if (!p->profile->hardened)
		add_allow_rule(p, DEVICE_ANY, any, any, DEVICE_MKNOD);
	ARRAY_EACH(standard, standard_devices)
		add_allow_rule(p, DEVICE_CHAR, standard->major, standard->minor, DEVICE_ALL_ACCESS);
	add_allow_rule(p, DEVICE_CHAR, PTMX_MAJOR, PTMX_MINOR, DEVICE_ALL_ACCESS);
	add_allow_rule(p, DEVICE_CHAR, PTS_MAJOR, any, DEVICE_ALL_ACCESS);
	return 0;
}
