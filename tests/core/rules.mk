# The link fails if sandbox/ needs anything of sbx besides base/ and spec/.
CORE_OBJECTS = $(filter $(addprefix $(BUILD)/src/,base/% spec/% sandbox/%),$(OBJECTS))

tests: $(BUILD)/tests/programs/core_alone

$(BUILD)/tests/programs/core_alone: $(BUILD)/tests/core/alone.o $(CORE_OBJECTS)
	@mkdir -p $(@D)
	$(call show,LD)$(CC) $(THREADS) $(SANITIZE) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

-include $(BUILD)/tests/core/alone.d
