/* Choosing the annotations that become properties of the container's systemd scope. */
#include "base/text.h"
#include "cgroup/unit_property.h"
#include "container/internal.h"

int scope_properties_select(struct preparation *prep, struct cgroup_scope *scope, struct error *err)
{
	struct arena *arena = prep->hardener.arena;

	LIST_EACH(annotation, prep->config.annotations) {
		struct unit_property property;

		if (!text_starts(annotation->key, UNIT_PROPERTY_PREFIX))
			continue;

		/* Podman copies annotations from the image, and CRI-O from the Pod. */
		int parsed = unit_property_parse(arena, annotation->key, annotation->value,
						 &property, err);
		if (prep->profile.hardened &&
		    (parsed < 0 || !unit_property_is_harmless(&property))) {
			harden_record_change(
				&prep->hardener,
				arena_printf(arena, "annotations[%.200s]", annotation->key),
				annotation->value, "ignored",
				"an annotation only sets how the scope is stopped");
			continue;
		}
		TRY(parsed);
		*LIST_PUSH(arena, &scope->properties) =
			arena_printf(arena, "%s=%s", annotation->key, annotation->value);
	}
	return 0;
}
