using System;
using System.Threading;

class Program
{
    public static byte[] block;

    static void Main()
    {
        int count = int.Parse(Console.ReadLine());
        long sum = 0;
        var thread = new Thread(() => {
            for (int i = 0; i < count; i++)
                sum += (block = new byte[40000]).Length;
        });
        thread.Start();
        thread.Join();
        Console.WriteLine(sum);
        Console.Error.WriteLine("finished");
    }
}
