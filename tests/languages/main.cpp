#include <iostream>
#include <string>
#include <thread>

int main()
{
    long count = 0, sum = 0;
    std::cin >> count;
    std::thread([&] {
        while (count-- > 0)
            sum += std::string(40000, 'x').rfind('x') + 1;
    }).join();
    std::cout << sum << '\n';
    std::cerr << "finished\n";
}
