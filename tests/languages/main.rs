fn main() {
    let mut line = String::new();
    std::io::stdin().read_line(&mut line).unwrap();
    let count: usize = line.trim().parse().unwrap();
    let block = |_| "x".repeat(40000).rfind('x').unwrap() + 1;
    let thread = std::thread::spawn(move || (0..count).map(block).sum::<usize>());
    println!("{}", thread.join().unwrap());
    eprintln!("finished");
}
