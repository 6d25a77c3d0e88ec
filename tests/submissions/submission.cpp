// A contestant's C++ program; see submission.c, which alone has the behaviours that fork.
#include <chrono>
#include <fstream>
#include <iostream>
#include <limits>
#include <string>
#include <thread>
#include <vector>

using namespace std::chrono_literals;

constexpr int MIB = 1 << 20;

static void spin()
{
    for (volatile unsigned turns = 0;; turns = turns + 1)
        continue;
}

static void take(std::chrono::milliseconds pause)
{
    std::vector<std::string> blocks;
    while (blocks.size() < 512) {
        blocks.emplace_back(MIB, 'x');
        std::this_thread::sleep_for(pause);
    }
}

static int descend(int depth)
{
    volatile char frame[1024];
    frame[0] = 1;
    return depth ? descend(depth - 1) * frame[0] : 0;
}

int main(int argc, char **argv)
{
    std::ios::sync_with_stdio(false);
    const std::string name = argc > 1 ? argv[1] : "add";
    if (name == "add") {
        long a, b;
        std::cin >> a >> b;
        std::cout << a + b << '\n';
    } else if (name.rfind("exit_", 0) == 0) {
        return std::stoi(name.substr(5));
    } else if (name == "crash") {
        volatile int *volatile nowhere = nullptr;
        return *nowhere;
    } else if (name == "abort") {
        return std::vector<int>().at(1);
    } else if (name == "spin") {
        spin();
    } else if (name == "sleep") {
        std::this_thread::sleep_for(600s);
    } else if (name == "spin_threads") {
        for (int i = 0; i < 4; i++)
            std::thread(spin).detach();
        std::this_thread::sleep_for(600s);
    } else if (name == "allocate") {
        take(0ms);
    } else if (name == "allocate_slowly") {
        take(2ms);
    } else if (name == "fill_tmp") {
        const std::string block(MIB, 'x');
        for (int i = 0; i < 512; i++)
            if (!(std::ofstream("/tmp/" + std::to_string(i)) << block << std::flush))
                return 3;
    } else if (name == "print") {
        for (int i = 0; i < 8 * MIB; i++)
            std::cout << "all work, no play\n";
    } else if (name == "recurse") {
        return descend(200 * 1024);
    } else if (name == "count_input") {
        std::cin.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
        std::cout << std::cin.gcount() / MIB << '\n';
    } else {
        return 99;
    }
}
