proc fail {message} {
    puts "ERROR: $message"
    exit 1
}

proc read_file {path} {
    set file [open $path rb]
    set text [read $file]
    close $file
    return $text
}

proc write_file {path text} {
    set file [open $path.partial wb]
    puts -nonewline $file $text
    close $file
    file rename -force $path.partial $path
}

proc newest_ip {type} {
    set found [lsort -dictionary [get_ipdefs -all $type:*]]
    if {[llength $found] == 0} {
        fail "This Vivado has no $type. Add the board's device family with its installer."
    }
    return [lindex $found end]
}

# A block RAM that is read while it is written would not behave as the simulated one does.
set collision {Synth 8-6430}

proc finish_run {run} {
    launch_runs $run -jobs 4
    # Later releases raise an error if the run fails, and earlier ones do not.
    catch {wait_on_run $run}
    set log [file join [get_property DIRECTORY [get_runs $run]] runme.log]
    set warning "^(ERROR|CRITICAL WARNING|WARNING): .$::collision\\M.*"
    if {[file exists $log] && [regexp -line $warning [read_file $log] line]} {
        fail "A memory would give other values on the board than in simulation: $line"
    }
    if {[get_property PROGRESS [get_runs $run]] ne "100%"} {
        fail "$run did not finish. See $log."
    }
}

proc worst_slack {check} {
    set paths [get_timing_paths -max_paths 1 -nworst 1 $check]
    if {[llength $paths] == 0} {
        fail "Vivado timed no path, so the design has no clock constraint."
    }
    return [get_property SLACK $paths]
}

# The board's clock has two divisors. This gives them for the fastest one up to $most_mhz.
proc divisors_for {most_mhz} {
    set ratio [expr {$::pll_mhz / $most_mhz - 1e-4}]
    set second [expr {int(ceil($ratio / $::max_divisor))}]
    return [list [expr {int(ceil($ratio / $second))}] $second]
}

# PYNQ sets the clock from the .hwh, and the driver refuses a faster one than it states.
proc state_clock {divisors mhz} {
    set hwh [read_file $::name.hwh]
    set parameters [list $::asked_parameter $::actual_parameter {*}$::divisor_parameters]
    set values [list [format %.6f $mhz] [format %.6f $mhz] {*}$divisors]
    foreach parameter $parameters value $values {
        if {![regsub "(NAME=\"$parameter\" VALUE=\")\[0-9.\]+" $hwh "\\1$value" hwh]} {
            fail "$::name.hwh does not state $parameter. Write it again with pynq-ecc build."
        }
    }
    regsub -all {CLKFREQUENCY="[0-9]+"} $hwh "CLKFREQUENCY=\"[expr {round($mhz * 1e6)}]\"" hwh
    write_file $::name.hwh $hwh
}

cd [file dirname [file normalize [info script]]]
if {![file exists $name.hwh]} {
    fail "$name.hwh is missing. Put it beside this script, which writes the clock into it."
}
create_project -force $name $project -part $part
set_msg_config -id $collision -new_severity ERROR
add_files -norecurse $name.v
add_files -norecurse -fileset constrs_1 $name.xdc
update_compile_order -fileset sources_1

set system ${name}_system
create_bd_design $system
populate_block_design
validate_bd_design
save_bd_design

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
set hold [worst_slack -hold]
if {$hold < 0} {
    fail "A hold time is missed, which no clock mends (see $project/timing.rpt)."
}
# The design has one clock, so it is right at any period that holds its longest path.
set longest_ns [expr {[get_property PERIOD [get_clocks $clock]] - [worst_slack -setup]}]
set asked_mhz [expr {double($pll_mhz) / $divisor}]
set divisors [divisors_for [expr {min($asked_mhz, 1000.0 / $longest_ns)}]]
set clock_mhz [expr {double($pll_mhz) / [lindex $divisors 0] / [lindex $divisors 1]}]
if {$clock_mhz < $asked_mhz - 0.001} {
    set missed [format "Timing missed by %.3f ns at %.1f MHz (see %s)" \
        [expr {$longest_ns - 1000.0 / $asked_mhz}] $asked_mhz $project/timing.rpt]
    if {$clock_mhz < $slowest_mhz} {
        fail "$missed, so there is no bitstream. No clock is slow enough."
    }
    if {!$may_slow_down} {
        fail [format "%s, so there is no bitstream. Build again with --force --clock %.1f" \
            $missed $clock_mhz]
    }
    puts [format "%s, so the bitstream is for %.1f MHz instead." $missed $clock_mhz]
}

# The bitstream appears whole, and never lies beside a .hwh with another clock.
cd $project
write_bitstream -force $name.bit
cd ..
file delete $name.bit
state_clock $divisors $clock_mhz
file rename $project/$name.bit $name.bit
set setup [expr {max(0, 1000.0 / $clock_mhz - $longest_ns)}]
write_file $project/routed.txt [format "vivado %s\nclock_mhz %.6f\nsetup_ns %.3f\nhold_ns %.3f\n" \
    [version -short] $clock_mhz $setup $hold]
puts [format "Timing met at %.1f MHz with %.3f ns to spare." $clock_mhz $setup]
