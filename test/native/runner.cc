// Runs tests apart from each other, so that a crash, a hang or a sanitizer's report fails only one.
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

int mobula::runTests(const std::vector<Test>& tests) {
  constexpr unsigned kTimeoutSeconds = 240;
  int failures = 0;
  for (const Test& test : tests) {
    fflush(stdout);
    const pid_t child = fork();
    if (child == 0) {
      alarm(kTimeoutSeconds);
      test.run();
      exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    printf("%s %s\n", status ? "not ok" : "ok", test.name.c_str());
    failures += status != 0;
  }
  return failures > 0;
}
