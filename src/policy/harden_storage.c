/*
 * Applies a profile's limits to what a container may write: its root, the size of each tmpfs, and
 * disk I/O rates.
 */
#include <inttypes.h>

#include "base/number.h"
#include "base/text.h"
#include "policy/internal.h"

/* Returns the size in the last option that starts with `prefix`, or 0 if there is no usable one. */
static uint64_t option_value(struct arena *arena, const struct oci_mount *mount, const char *prefix)
{
	string_list words = oci_mount_words(arena, &mount->options);
	uint64_t value = 0;

	LIST_EACH(word, words) {
		if (text_starts(*word, "nr_blocks=") && text_equal(prefix, "size="))
			value = 0; /* nr_blocks= overrides an earlier size= */
		if (text_starts(*word, prefix) &&
		    number_parse_size(*word + strlen(prefix), &value, &(struct error){ 0 }) < 0)
			value = 0; /* such as a percentage */
	}
	return value;
}

static void limit_tmpfs(struct hardener *h, struct oci_mount *mount, enum limit kind,
			const char *prefix)
{
	uint64_t asked = option_value(h->arena, mount, prefix);
	uint64_t applied = profile_limit(h->profile, kind, asked);

	if (applied == asked)
		return;
	*LIST_PUSH(h->arena, &mount->options) =
		arena_printf(h->arena, "%s%" PRIu64, prefix, applied);
	harden_note_limit(h, arena_printf(h->arena, "mounts[%s]", mount->destination), kind, asked,
			  applied);
}

int harden_storage(struct hardener *h, struct oci_config *config, struct error *err)
{
	const struct profile *profile = h->profile;

	if (profile->root == ROOT_READ_ONLY && !config->root.readonly) {
		harden_record_change(h, "root.readonly", "false", "true", "the profile's \"root\"");
		config->root.readonly = true;
	}
	if (!profile_limit(profile, LIMIT_DISK, 0 /* asked */) &&
	    !profile_limit(profile, LIMIT_INODES, 0 /* asked */))
		return 0;

	if (!config->root.readonly && profile->root != ROOT_OVERLAY)
		return error_set(
			err, ENOTSUP,
			"a disk or inode limit cannot hold on a root that is written in place; "
			"make it read-only, or give the profile \"root\": \"overlay\"");
	LIST_EACH(mount, config->mounts) {
		if (text_equal(mount->type, "tmpfs") && !oci_mount_is_bind(mount)) {
			limit_tmpfs(h, mount, LIMIT_DISK, "size=");
			limit_tmpfs(h, mount, LIMIT_INODES, "nr_inodes=");
		}
	}
	return 0;
}

static void limit_disk(struct hardener *h, enum limit kind, oci_throttles *throttles,
		       const struct host_disk *disk)
{
	struct oci_throttle *found = NULL;

	LIST_EACH(throttle, *throttles) {
		if (throttle->major == disk->major && throttle->minor == disk->minor) {
			throttle->rate = profile_limit(h->profile, kind, throttle->rate);
			found = throttle;
		}
	}
	if (!found)
		*LIST_PUSH(h->arena, throttles) =
			(struct oci_throttle){ disk->major, disk->minor,
					       profile_limit(h->profile, kind, 0 /* asked */) };
}

static uint64_t sum_of(const oci_throttles *throttles)
{
	uint64_t sum = 0;

	LIST_EACH(throttle, *throttles)
		sum += throttle->rate;
	return sum;
}

static void limit_disks(struct hardener *h, const char *field, enum limit kind,
			oci_throttles *throttles)
{
	uint64_t limit = profile_limit(h->profile, kind, 0 /* asked */), before = sum_of(throttles);
	if (!limit)
		return;

	LIST_EACH(disk, h->host->disks)
		limit_disk(h, kind, throttles, disk);
	if (sum_of(throttles) != before)
		harden_record_change(h, arena_printf(h->arena, "linux.resources.blockIO.%s", field),
				     before ? "other rates" : "none",
				     limit_text(h->arena, kind, limit),
				     "the profile's limits hold on every disk");
}

void harden_disk_rates(struct hardener *h, struct oci_resources *resources)
{
	struct oci_block_io *io = &resources->block_io;
	size_t kept = 0;

	if (!profile_limits_disk_rates(h->profile))
		return;

	LIST_EACH(pair, resources->unified) {
		if (text_equal(pair->key, "io.max"))
			harden_record_change(h, "linux.resources.unified.io.max", pair->value,
					     "removed", "it would undo the profile's limits");
		else
			resources->unified.items[kept++] = *pair;
	}
	resources->unified.count = kept;

	limit_disks(h, "throttleReadBpsDevice", LIMIT_DISK_BANDWIDTH, &io->read_bps);
	limit_disks(h, "throttleWriteBpsDevice", LIMIT_DISK_BANDWIDTH, &io->write_bps);
	limit_disks(h, "throttleReadIOPSDevice", LIMIT_DISK_IOPS, &io->read_iops);
	limit_disks(h, "throttleWriteIOPSDevice", LIMIT_DISK_IOPS, &io->write_iops);
}
