# frozen_string_literal: true

# Dalli's ring: prints the nanoseconds a key, and then each key's owner.

require 'benchmark'
require 'dalli'

Server = Struct.new(:name, :weight) do
  def alive? = true
end

nodes, keys = ARGV.map { |name| File.read(name).split }
ring = Dalli::Ring.new(nodes.map { |node| Server.new(node, 1) }, { threadsafe: false })
seconds = Array.new(3) { Benchmark.realtime { keys.each { |key| ring.server_for_key(key) } } }.last
puts seconds * 1e9 / keys.size, keys.map { |key| ring.server_for_key(key).name }
