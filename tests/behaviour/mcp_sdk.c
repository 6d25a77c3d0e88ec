/* sbx mcp with the clients of the official SDK, which tests/packages-npm.txt names. */
#include "behaviour/session.h"
#include "support/internet.h"

#include <unistd.h>

#define NODE_MODULES "/usr/local/lib/sbx-tests/node_modules"

TestSuite(mcp_sdk, .init = internet_enter, .fini = session_suite_leave);

static void check_client(const char *package)
{
    need_program("node");
    need_program("python3");
    need_program("curl");
    if (access(fmt(NODE_MODULES "/@modelcontextprotocol/%s", package), R_OK) != 0)
        skip("the MCP SDK is missing; run ./configure --install-deps=all");
    prints(online(fmt("NODE_PATH=" NODE_MODULES
                      " node \"$SOURCE/tests/support/mcp_sdk_client.cjs\" %s",
                      package)),
           "10 tools\n");
}

Test(mcp_sdk, the_client_with_a_handshake_lists_and_calls_every_tool)
{
    check_client("sdk");
}

Test(mcp_sdk, the_stateless_client_lists_and_calls_every_tool)
{
    check_client("client");
}
