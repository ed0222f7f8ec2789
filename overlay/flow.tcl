proc fail {message} {
    puts "ERROR: $message"
    exit 1
}

proc finish_run {run} {
    launch_runs $run -jobs 4
    wait_on_run $run
    if {[get_property PROGRESS [get_runs $run]] ne "100%"} {
        fail "$run did not finish. See runme.log in [get_property DIRECTORY [get_runs $run]]."
    }
}

proc worst_slack {check} {
    set paths [get_timing_paths -max_paths 1 -nworst 1 $check]
    if {[llength $paths] == 0} {
        fail "Vivado timed no path, so the design has no clock constraint."
    }
    return [get_property SLACK $paths]
}

cd [file dirname [file normalize [info script]]]
create_project -force $name $project -part $part
add_files -norecurse $name.v
add_files -norecurse -fileset constrs_1 $name.xdc
update_compile_order -fileset sources_1

set system ${name}_system
create_bd_design $system
populate_block_design
validate_bd_design
save_bd_design

# The board divides its own PLL, whatever Vivado assumed: timing must be closed for that clock.
set clock_mhz [expr {double($pll_mhz) / $divisor}]
set timed_mhz [get_property CONFIG.PCW_ACT_FPGA0_PERIPHERAL_FREQMHZ [get_bd_cells $ps7]]
if {$timed_mhz < $clock_mhz - 0.01} {
    fail [format "Vivado would time the design at %.1f MHz, but the board runs it at %.1f MHz." \
        $timed_mhz $clock_mhz]
}

set block_design [get_files $system.bd]
set_property synth_checkpoint_mode None $block_design
generate_target all $block_design
make_wrapper -files $block_design -top -import
set_property top ${system}_wrapper [current_fileset]
update_compile_order -fileset sources_1

set_property strategy Performance_Explore [get_runs impl_1]
finish_run synth_1
finish_run impl_1
open_run impl_1
report_utilization -file $project/utilization.rpt
report_timing_summary -file $project/timing.rpt

# A path that misses timing can give one wrong signature, and that can reveal a key.
set setup [worst_slack -setup]
if {$setup < 0} {
    set slower [expr {int(ceil($divisor - $setup * $pll_mhz / 1000.0))}]
    set advice "No clock is slow enough."
    if {$slower <= $max_divisor} {
        set advice [format "Build again with --force --clock %.1f" [expr {double($pll_mhz) / $slower}]]
    }
    fail [format "Timing missed by %.3f ns at %.1f MHz (see %s), so there is no bitstream. %s" \
        [expr {-$setup}] $clock_mhz $project/timing.rpt $advice]
}
if {[worst_slack -hold] < 0} {
    fail "A hold time is missed, which no clock mends (see $project/timing.rpt)."
}

write_bitstream -force $name.bit
puts [format "Timing met at %.1f MHz with %.3f ns to spare." $clock_mhz $setup]
