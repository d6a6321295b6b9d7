/* Records the changes that a profile makes to a config. */
#include "policy/internal.h"

void harden_record_change(struct hardener *h, const char *field, const char *asked,
			  const char *applied, const char *rule)
{
	*LIST_PUSH(h->arena, &h->changes) = (struct change){ field, asked, applied, rule };
}

void harden_note_limit(struct hardener *h, const char *field, enum limit kind, uint64_t asked,
		       uint64_t applied)
{
	harden_record_change(
		h, field, limit_text(h->arena, kind, asked), limit_text(h->arena, kind, applied),
		asked ? "max_limits cap what is asked" : "limits fill in what is unset");
}
