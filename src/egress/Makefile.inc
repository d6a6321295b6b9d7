lib_libegress_a_SOURCES = \
	src/egress/address.c \
	src/egress/decide.c \
	src/egress/egress.c \
	src/egress/rule.c
