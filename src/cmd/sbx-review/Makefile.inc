pkglibexec_PROGRAMS += sbx-review
sbx_review_SOURCES = \
	src/cmd/sbx-review/apply.c \
	src/cmd/sbx-review/baseline.c \
	src/cmd/sbx-review/caller.c \
	src/cmd/sbx-review/compare.c \
	src/cmd/sbx-review/diff.c \
	src/cmd/sbx-review/files.c \
	src/cmd/sbx-review/main.c \
	src/cmd/sbx-review/protect.c \
	src/cmd/sbx-review/renamed.c \
	src/cmd/sbx-review/rights.c
sbx_review_LDFLAGS = $(STATIC_LINK_FLAGS)
sbx_review_LDADD = $(STATIC_LINK_LIBS)
