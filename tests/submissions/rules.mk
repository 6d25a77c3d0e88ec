# Builds the programs of tests/support/submissions.c. A language whose compiler is absent is left
# out, and its tests skip.
SUBMISSIONS = $(BUILD)/tests/submissions

tests: $(addprefix $(SUBMISSIONS)/,submission-c submission-cpp Submission.class submission.py \
	submission.js)

$(SUBMISSIONS)/submission-c: tests/submissions/submission.c
	@mkdir -p $(@D)
	$(call show,CC)$(CC) $(LANGUAGE) $(WARNINGS) -O2 -pthread -o $@ $<

$(SUBMISSIONS)/submission-cpp: tests/submissions/submission.cpp
	@mkdir -p $(@D)
	$(call show,CXX)if command -v g++ >/dev/null; then g++ -Wall -Wextra -O2 -pthread -o $@ $<; fi

$(SUBMISSIONS)/Submission.class: tests/submissions/Submission.java
	@mkdir -p $(@D)
	$(call show,JAVAC)if command -v javac >/dev/null; then javac -XDignore.symbol.file -d $(@D) $<; fi

$(SUBMISSIONS)/submission.%: tests/submissions/submission.%
	@mkdir -p $(@D)
	$(call show,COPY)cp $< $@
