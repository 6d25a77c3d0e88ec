count = gets.to_i
puts Thread.new { count.times.sum { ("x" * 40_000).size } }.value
warn "finished"
